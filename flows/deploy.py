"""Creating the work pools and registering `prefect.yaml` with a Prefect server."""

from contextlib import suppress
from datetime import timedelta
from importlib.resources import files
from typing import Any
from zlib import crc32

import yaml
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.objects import ConcurrencyLimitConfig
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import EntrypointType, RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.flows import load_flow_from_entrypoint
from prefect.settings import get_current_settings
from prefect.utilities.asyncutils import run_coro_as_sync
from prefect.workers.process import ProcessWorker

from flarepipe.errors import InputError
from flarepipe.settings import Settings
from flarepipe.store import Store

from . import TELEMETRY_OFF
from .housekeeping import TAG, put_automation, reap_silent_runs
from .notify import load_block
from .steps import check_server
from .watching import FLARE_AUTOMATION, flare_automation

CPU_POOL, GPU_POOL = "flarepipe-cpu", "flarepipe-gpu"
HEARTBEAT_SECONDS = 30
#: Also what a run may take to start, which is usually seconds.
LONGEST_SILENCE = timedelta(minutes=5)
#: Begins the slug of each schedule that comes from `prefect.yaml`.
_OUR_SLUG = "prefect-yaml-"


def deploy(store: Store, settings: Settings, *, require_gpu: bool = True) -> list[str]:
    """Create or update everything, for runs on the given store. Returns the deployments' names.

    Schedules that a user added or edited are kept, and whatever is paused stays paused.
    """
    if not get_current_settings().api.url:
        raise InputError("Set PREFECT_API_URL to your Prefect server, or use `flarepipe serve`.")
    check_server()
    block_id = None if settings.notify_block == "off" else load_block(settings)._block_document_id
    run_coro_as_sync(_create_pools())
    environment = TELEMETRY_OFF | {
        "FLAREPIPE_HOME": store.home,
        "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(HEARTBEAT_SECONDS),
    }
    project = yaml.safe_load(files("flarepipe.deployments").joinpath("prefect.yaml").read_text())
    names = []
    with get_client(sync_client=True) as client:
        reap_silent_runs(client, LONGEST_SILENCE, block_id)
        for entry in project["deployments"]:
            if "require_gpu" in entry.get("parameters", {}):
                entry["parameters"]["require_gpu"] = require_gpu
            deployment = _deployment(entry, environment)
            deployment.apply()
            _set_our_schedules(client, deployment.full_name, entry.get("schedules", []))
            names.append(deployment.full_name)
        update = client.read_deployment_by_name("update/after-flare")
        put_automation(client, FLARE_AUTOMATION, flare_automation(store, update.id))
    return names


async def _create_pools() -> None:
    template = ProcessWorker.get_default_base_job_template()
    async with get_client() as client:
        for name, limit in (CPU_POOL, None), (GPU_POOL, 1):
            pool = WorkPoolCreate(
                name=name, type="process", base_job_template=template, concurrency_limit=limit
            )
            with suppress(ObjectNotFound):
                pool.is_paused = (await client.read_work_pool(name)).is_paused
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
    deployment = RunnerDeployment.from_flow(
        load_flow_from_entrypoint(entry["entrypoint"]),
        name=entry["name"],
        description=entry["description"],
        parameters=entry.get("parameters"),
        concurrency_limit=ConcurrencyLimitConfig(**limit) if limit else None,
        work_pool_name=entry["work_pool"]["name"],
        work_queue_name=entry["work_pool"].get("work_queue_name"),
        tags=[TAG],
        job_variables={"env": environment},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    # Sent along, even as an empty list, schedules would replace those on the server.
    deployment.model_fields_set.discard("schedules")
    return deployment


def _set_our_schedules(client: SyncPrefectClient, name: str, entries: list[dict[str, Any]]) -> None:
    """Add the entries that the deployment lacks, and delete what came from former entries."""
    wanted = {
        f"{_OUR_SLUG}{crc32(repr(sorted(entry.items())).encode()):08x}": CronSchedule(**entry)
        for entry in entries
    }
    deployment = client.read_deployment_by_name(name)
    held = deployment.schedules
    former = [s for s in held if (s.slug or "").startswith(_OUR_SLUG) and s.slug not in wanted]
    for slug, schedule in wanted.items():
        if any(s.slug == slug for s in held):
            continue
        # Without a slug, a schedule that says the same as the entry is the entry's.
        same = [s for s in held if s.schedule == schedule and not (s.slug or s.parameters)]
        if same:
            client.update_deployment_schedule(deployment.id, same[0].id, slug=slug)
        else:
            active = all(s.active for s in former)
            new = DeploymentScheduleCreate(schedule=schedule, slug=slug, active=active)
            client.create_deployment_schedules(deployment.id, [new])
    for outdated in former:
        client.delete_deployment_schedule(deployment.id, outdated.id)
