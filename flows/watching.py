"""The flare watch, and the automation that starts an update when it reports a big flare.

It runs every five minutes, so it imports neither torch nor sunpy.
"""

from datetime import timedelta
from uuid import UUID

from prefect.events import emit_event
from prefect.events.actions import RunDeployment
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.runtime import deployment
from prefect.states import State

from flarepipe import times
from flarepipe.settings import load_settings
from flarepipe.store import Store
from flarepipe.store.state import digest
from flarepipe.watch import BigFlare, check_latest_flare, show_latest_flare, waiting_flares

from .housekeeping import delete_old_runs, repeat_lost_daily_runs
from .notify import report_faults
from .steps import PATIENCE, Outcomes, finished, frequent_pipeline, store_of, surviving

FLARE_EVENT = "flarepipe.flare.peaked"
FLARE_AUTOMATION = "flarepipe: update after a big flare"
_STORE_LABEL = "flarepipe.store"


@frequent_pipeline(timeout=timedelta(minutes=4))
def watch() -> State:
    """Put SWPC's latest flare on the page, and emit an event for each big one without a forecast.

    The result is those flares. Every run emits their events again until the forecast is out.
    """
    settings = load_settings()
    store, outcomes = store_of(settings), Outcomes()
    # These are no tasks, each of which would add its own rows to Prefect's database.
    with outcomes.noting("Check SWPC's latest flare"):
        check_latest_flare(store, settings)
    for flare in (waiting := waiting_flares(store, settings)):
        _announce(store, flare)
    with outcomes.noting("Show the latest flare"):
        show_latest_flare(store, settings)
    with surviving(outcomes.warnings):
        if deployment.id:
            repeat_lost_daily_runs()
            delete_old_runs()
    with surviving(outcomes.warnings):
        report_faults(settings, "degraded flare watch", outcomes.failures, PATIENCE)
    return finished(outcomes.problems + outcomes.warnings, waiting)


def flare_automation(store: Store, update_id: UUID) -> AutomationCore:
    """Runs the deployment for each flare event of this store."""
    trigger = EventTrigger(
        expect={FLARE_EVENT},
        match={_STORE_LABEL: digest(store.home)},
        for_each={"prefect.resource.id"},
        posture=Posture.Reactive,
    )
    run = RunDeployment(
        source="selected", deployment_id=update_id, parameters=None, job_variables=None
    )
    return AutomationCore(name=FLARE_AUTOMATION, trigger=trigger, actions=[run])


def _announce(store: Store, flare: BigFlare) -> None:
    resource = {
        "prefect.resource.id": f"flarepipe.flare.{times.file_stamp(flare.start)}",
        "prefect.resource.name": f"{flare.goes_class} at {flare.peak:%F %H:%M} UTC",
        _STORE_LABEL: digest(store.home),
    }
    payload = {"goes_class": flare.goes_class, "peak": flare.peak.isoformat()}
    emit_event(FLARE_EVENT, resource, payload=payload)
