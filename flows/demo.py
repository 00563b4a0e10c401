"""The whole pipeline offline: the real flows and clients, against the replay server."""

import os
from contextlib import suppress
from datetime import timedelta

from flarepipe.alerts import forecast_problems
from flarepipe.console import say
from flarepipe.errors import NotEnoughDataError
from flarepipe.inputs.status import Status
from flarepipe.replay import Replay
from flarepipe.replay.plans import DemoPlan
from flarepipe.settings import load_settings
from flarepipe.store import Store
from flarepipe.times import DAY

from .fetching import fetch_live
from .history import backfill, dataset
from .live import Issued, daily
from .retraining import retrain
from .steps import SKIPPED

#: The last days each get a forecast, so that the earlier ones can be verified.
FORECAST_DAYS = 3


def run_demo(plan: DemoPlan) -> Issued:
    """Fetch the period, train on all but its last days, and forecast those."""
    store = Store(str(plan.home), synthetic=plan.sun.synthetic)
    store.create()
    what = "a SYNTHETIC Sun" if store.synthetic else "real records"
    say(f"Replaying {what}, {plan.start:%F} to {plan.end:%F}, into {store.home}")

    issue_times = [plan.end - timedelta(days=days) for days in reversed(range(FORECAST_DAYS))]
    with Replay(plan.sun, now=plan.end) as replay:
        # The demo's alerts must not reach the people whom real ones do.
        own = {"FLAREPIPE_HOME": store.home, "FLAREPIPE_NOTIFY_BLOCK": "off"}
        os.environ.update(replay.environment | own)
        backfill(plan.start, plan.end)
        # Training reads live records and SWPC's regions too, which a repeat would find stored.
        for at in issue_times[0], issue_times[-1]:
            fetch_live(store, load_settings(), at)
        with suppress(NotEnoughDataError):  # as of a period with only live records
            dataset()
        trained = retrain(issue_times[0] - DAY, promote=True, return_state=True)
        if trained.name == SKIPPED:
            say(f"No model was trained, so the bundled one serves. {trained.message}")
        else:
            say(f"Trained model {trained.result().card.id}.")
        for at in issue_times[:-1]:
            with suppress(NotEnoughDataError):  # a short period starts after these
                daily(at)
        issued: Issued = daily(issue_times[-1], return_state=True).result()
    # Under five weeks of flares is all that a short period has, and no fault of the run.
    if issued.forecast["status"][0] == Status.SHORT_FLARE_HISTORY:
        (short,) = forecast_problems(issued.forecast)
        issued.problems.remove(short)
        issued.warnings.append(short)
    return issued
