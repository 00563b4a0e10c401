"""Creating the work pools and registering `prefect.yaml` with a Prefect server."""

from datetime import timedelta
from importlib.resources import files
from typing import Any
from uuid import UUID

import yaml
from prefect import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, StateType
from prefect.deployments.runner import EntrypointType, RunnerDeployment
from prefect.events import emit_event
from prefect.events.actions import ChangeFlowRunState, SendNotification
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectNotFound
from prefect.flows import load_flow_from_entrypoint
from prefect.schedules import Cron
from prefect.settings import get_current_settings
from prefect.utilities.asyncutils import run_coro_as_sync
from prefect.workers.process import ProcessWorker

from flarepipe import times
from flarepipe.errors import InputError
from flarepipe.settings import Settings
from flarepipe.store import Store

from . import TELEMETRY_OFF
from .steps import check_server

CPU_POOL, GPU_POOL = "flarepipe-cpu", "flarepipe-gpu"
HEARTBEAT_SECONDS = 30
#: Also what a run may take to start, which is usually seconds.
LONGEST_SILENCE = timedelta(minutes=5)
_TAG = "flarepipe"
_REAPER = "flarepipe: mark silent runs as crashed"
_SIGNS_OF_LIFE = "Pending", "Submitting", "InfrastructurePending", "Running", "heartbeat", "watched"


def deploy(store: Store, settings: Settings, *, require_gpu: bool = True) -> list[str]:
    """Create or update everything, for runs on the given store. Returns the deployments' names."""
    if not get_current_settings().api.url:
        raise InputError("Set PREFECT_API_URL to your Prefect server, or use `flarepipe serve`.")
    check_server()
    _reap_silent_runs(_notify_block_id(settings))
    run_coro_as_sync(_create_pools())
    environment = TELEMETRY_OFF | {
        "FLAREPIPE_HOME": store.home,
        "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(HEARTBEAT_SECONDS),
    }
    project = yaml.safe_load(files("flarepipe.deployments").joinpath("prefect.yaml").read_text())
    names = []
    for entry in project["deployments"]:
        if "require_gpu" in entry.get("parameters", {}):
            entry["parameters"]["require_gpu"] = require_gpu
        deployment = _deployment(entry, environment)
        deployment.apply()
        names.append(deployment.full_name)
    _watch_unfinished_runs()
    return names


async def _create_pools() -> None:
    template = ProcessWorker.get_default_base_job_template()
    async with get_client() as client:
        for name, limit in (CPU_POOL, None), (GPU_POOL, 1):
            pool = WorkPoolCreate(
                name=name, type="process", base_job_template=template, concurrency_limit=limit
            )
            await client.create_work_pool(pool, overwrite=True)
        # Long jobs take turns in a queue of their own, so that forecasts never wait for them.
        for name, priority, limit in ("live", 1, None), ("bulk", 2, 1):
            try:
                await client.read_work_queue_by_name(name, CPU_POOL)
            except ObjectNotFound:
                await client.create_work_queue(
                    name, priority=priority, concurrency_limit=limit, work_pool_name=CPU_POOL
                )


def _deployment(entry: dict[str, Any], environment: dict[str, str]) -> RunnerDeployment:
    limit = entry.get("concurrency_limit")
    return RunnerDeployment.from_flow(
        load_flow_from_entrypoint(entry["entrypoint"]),
        name=entry["name"],
        description=entry["description"],
        parameters=entry.get("parameters"),
        schedules=[Cron(s["cron"], timezone=s["timezone"]) for s in entry.get("schedules", [])],
        concurrency_limit=ConcurrencyLimitConfig(**limit) if limit else None,
        work_pool_name=entry["work_pool"]["name"],
        work_queue_name=entry["work_pool"].get("work_queue_name"),
        tags=[_TAG],
        job_variables={"env": environment},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def _reap_silent_runs(block_id: UUID | None) -> None:
    """A run whose worker died stays Pending or Running, and would hold its slot for ever."""
    trigger = EventTrigger(
        after={f"prefect.flow-run.{sign}" for sign in _SIGNS_OF_LIFE},
        expect={"prefect.flow-run.*"},
        match={"prefect.resource.id": "prefect.flow-run.*"},
        match_related={"prefect.resource.id": f"prefect.tag.{_TAG}"},
        for_each={"prefect.resource.id"},
        posture=Posture.Proactive,
        within=LONGEST_SILENCE,
    )
    why = "It did not start, or its heartbeats stopped."
    actions: list[Any] = [
        ChangeFlowRunState(name="Crashed", state=StateType.CRASHED, message=why, force=False)
    ]
    if block_id:
        subject = "flarepipe: {{ flow.name }} crashed"
        actions.append(SendNotification(block_document_id=block_id, subject=subject, body=why))
    with get_client(sync_client=True) as client:
        for earlier in client.read_automations_by_name(_REAPER):
            client.delete_automation(earlier.id)
        client.create_automation(AutomationCore(name=_REAPER, trigger=trigger, actions=actions))


def _watch_unfinished_runs() -> None:
    """The reaper has just been replaced, and knows nothing of the runs from before."""
    unfinished = FlowRunFilter.model_validate(
        {"tags": {"all_": [_TAG]}, "state": {"type": {"any_": ["PENDING", "RUNNING"]}}}
    )
    # Dated before the query, so that the end of a run that finishes meanwhile counts as later.
    asked = times.now()
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=unfinished):
            emit_event(
                "prefect.flow-run.watched",
                {"prefect.resource.id": f"prefect.flow-run.{run.id}"},
                occurred=asked,
                related=[
                    {"prefect.resource.id": f"prefect.{role}.{name}", "prefect.resource.role": role}
                    for role, name in (("tag", _TAG), ("flow", run.flow_id))
                ],
            )


def _notify_block_id(settings: Settings) -> UUID | None:
    if settings.notify_block == "off":
        return None
    kind, _, name = settings.notify_block.partition("/")
    with get_client(sync_client=True) as client:
        try:
            return client.read_block_document_by_name(name, kind, include_secrets=False).id
        except ObjectNotFound:
            raise InputError(
                f"FLAREPIPE_NOTIFY_BLOCK names {settings.notify_block}, but the Prefect server has "
                "no such block. Create it first, with the setting off."
            ) from None
