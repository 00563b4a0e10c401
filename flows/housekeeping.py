"""Looking after the runs on the Prefect server: repeating lost ones, and deleting old ones."""

from collections import defaultdict
from contextlib import suppress
from datetime import timedelta

from prefect import get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.exceptions import ObjectNotFound
from prefect.states import Scheduled

from flarepipe import times
from flarepipe.times import DAY

from .reaper import TAG

MOST_REPEATS = 3
#: From one repeat's earliest start to the next's, so that a short fault does not use them all up.
_REPEAT_EVERY = timedelta(minutes=30)
#: How long the runs of the flare watch and of updates, 2,200 a week, stay on the server.
FREQUENT_RUNS_KEPT_FOR = timedelta(days=7)
_DELETED_AT_ONCE = 50


def repeat_lost_daily_runs() -> None:
    """Schedule each of the last day's lost runs again, for the time at which it was due."""
    recent = {"expected_start_time": {"after_": times.now() - DAY}}
    with get_client(sync_client=True) as client:
        attempts = defaultdict(list)
        for run in client.read_flow_runs(
            flow_filter=FlowFilter.model_validate({"name": {"any_": ["daily"]}}),
            # By name, which leaves out the runs of a deployment that was deleted.
            deployment_filter=DeploymentFilter.model_validate({"name": {"any_": ["flarepipe"]}}),
            flow_run_filter=FlowRunFilter.model_validate(recent),
        ):
            # One that was given a time was started by a person.
            if run.deployment_id and not run.parameters.get("at"):
                attempts[run.deployment_id, run.expected_start_time].append(run.state_type)
        for (deployment_id, due), states in attempts.items():
            lost = set(states) <= {"CRASHED", "FAILED"} and len(states) <= MOST_REPEATS
            if lost and due and due + (len(states) - 1) * _REPEAT_EVERY <= times.now():
                client.create_flow_run_from_deployment(
                    deployment_id,
                    state=Scheduled(scheduled_time=due),
                    idempotency_key=f"repeat {len(states)} of {deployment_id} at {due}",
                )


def delete_old_runs() -> None:
    """Delete a batch of the frequent deployments' old runs, with their tasks and logs.

    A Prefect server keeps every run unless it is set otherwise, and it may not be ours to set.
    """
    old = {"expected_start_time": {"before_": times.now() - FREQUENT_RUNS_KEPT_FOR}}
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(
            flow_filter=FlowFilter.model_validate({"name": {"any_": ["watch", "update"]}}),
            deployment_filter=DeploymentFilter.model_validate({"tags": {"all_": [TAG]}}),
            flow_run_filter=FlowRunFilter.model_validate(old),
            limit=_DELETED_AT_ONCE,
        ):
            with suppress(ObjectNotFound):  # another run of the watch was quicker
                client.delete_flow_run(run.id)
