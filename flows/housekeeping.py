"""Looking after the runs on the Prefect server: silent ones, lost ones and old ones."""

from collections import defaultdict
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import StateType
from prefect.events import emit_event
from prefect.events.actions import ChangeFlowRunState, SendNotification
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectNotFound
from prefect.states import Scheduled

from flarepipe import times
from flarepipe.times import DAY

#: The tag of the runs that are watched.
TAG = "flarepipe"
_REAPER = "flarepipe: mark silent runs as crashed"
_REPORTER = "flarepipe: report silent runs"
_WHY = "It did not start, or its heartbeats stopped."
_SIGNS_OF_LIFE = "Pending", "Submitting", "InfrastructurePending", "Running", "heartbeat", "watched"

MOST_REPEATS = 3
#: From one repeat's earliest start to the next's, so that a short fault does not use them all up.
_REPEAT_EVERY = timedelta(minutes=30)
#: How long the runs of the flare watch and of updates, 2,200 a week, stay on the server.
FREQUENT_RUNS_KEPT_FOR = timedelta(days=7)
_DELETED_AT_ONCE = 50


def reap_silent_runs(client: SyncPrefectClient, silence: timedelta, block_id: UUID | None) -> None:
    """Have runs crashed after so long a silence, and reported through the block if there is one.

    A run whose worker died stays Pending or Running, and would hold its slot for ever.
    """
    put_automation(client, _REAPER, _reaper(silence))
    put_automation(client, _REPORTER, _reporter(block_id) if block_id else None)
    _watch_unfinished_runs(client)


def _reaper(silence: timedelta) -> AutomationCore:
    trigger = EventTrigger(
        after={f"prefect.flow-run.{sign}" for sign in _SIGNS_OF_LIFE},
        expect={"prefect.flow-run.*"},
        match={"prefect.resource.id": "prefect.flow-run.*"},
        match_related={"prefect.resource.id": f"prefect.tag.{TAG}"},
        for_each={"prefect.resource.id"},
        posture=Posture.Proactive,
        within=silence,
    )
    crash = ChangeFlowRunState(name="Crashed", state=StateType.CRASHED, message=_WHY, force=False)
    return AutomationCore(name=_REAPER, trigger=trigger, actions=[crash])


def _reporter(block_id: UUID) -> AutomationCore:
    """Follows the change of state, which the server grants once, and never to a finished run.

    The reaper itself can fire twice: Prefect acts before it removes the expired window, outside
    a transaction, so the run's own Crashed event can find that window and fire it again.
    """
    trigger = EventTrigger(
        expect={"prefect.flow-run.Crashed"},
        # Other crashes are reported by the flow's hook.
        match={"prefect.state-message": _WHY},
        match_related={"prefect.resource.id": f"prefect.tag.{TAG}"},
        for_each={"prefect.resource.id"},
        posture=Posture.Reactive,
    )
    subject = "flarepipe: {{ flow.name }} crashed"
    send = SendNotification(block_document_id=block_id, subject=subject, body=_WHY)
    return AutomationCore(name=_REPORTER, trigger=trigger, actions=[send])


def put_automation(client: SyncPrefectClient, name: str, automation: AutomationCore | None) -> None:
    """Create, update or, given None, delete the automation of that name. A paused one stays so."""
    earlier = client.read_automations_by_name(name)
    if automation and earlier:
        kept = earlier.pop()
        # The client sends only the fields that are set, and the server needs each `type`.
        fields = automation.model_dump(exclude_none=True) | {"enabled": kept.enabled}
        client.update_automation(kept.id, AutomationCore.model_validate(fields))
    elif automation:
        client.create_automation(automation)
    for surplus in earlier:
        client.delete_automation(surplus.id)


def _watch_unfinished_runs(client: SyncPrefectClient) -> None:
    """A new or updated reaper knows nothing of the runs from before."""
    unfinished = FlowRunFilter.model_validate(
        {"tags": {"all_": [TAG]}, "state": {"type": {"any_": ["PENDING", "RUNNING"]}}}
    )
    # Dated before the query, so that the end of a run that finishes meanwhile counts as later.
    asked = times.now()
    for run in client.read_flow_runs(flow_run_filter=unfinished):
        emit_event(
            "prefect.flow-run.watched",
            {"prefect.resource.id": f"prefect.flow-run.{run.id}"},
            occurred=asked,
            related=[{"prefect.resource.id": f"prefect.tag.{TAG}", "prefect.resource.role": "tag"}],
        )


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
