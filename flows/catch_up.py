"""Starting a daily run again after it crashed or failed."""

from collections import defaultdict
from datetime import timedelta

from prefect import get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.states import Scheduled

from flarepipe import times

MOST_REPEATS = 3


def repeat_lost_daily_runs() -> None:
    """Schedule each of the last day's lost runs again, for the time at which it was due."""
    recent = {"expected_start_time": {"after_": times.now() - timedelta(days=1)}}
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
            if set(states) <= {"CRASHED", "FAILED"} and len(states) <= MOST_REPEATS:
                client.create_flow_run_from_deployment(
                    deployment_id,
                    state=Scheduled(scheduled_time=due),
                    idempotency_key=f"repeat {len(states)} of {deployment_id} at {due}",
                )
