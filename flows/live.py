"""Flows that issue forecasts of the Sun as it is now: the daily one, and updates between them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import polars as pl
from prefect.runtime import deployment, flow_run
from prefect.states import State

from flarepipe import times, watch
from flarepipe.alerts import alert_on_levels, input_faults
from flarepipe.errors import NotEnoughDataError
from flarepipe.forecast.archive import standing_forecast
from flarepipe.forecast.issue import issue_forecast
from flarepipe.forecast.issue import issue_time as checked_issue_time
from flarepipe.model.registry import serving_id
from flarepipe.settings import Settings
from flarepipe.shadows.running import run_shadows
from flarepipe.site import publish
from flarepipe.store import Store
from flarepipe.times import HOUR, SECOND
from flarepipe.verification import verify

from . import artifacts
from .fetching import fetch_live
from .housekeeping import repeat_lost_daily_runs
from .notify import notify, report_faults
from .steps import (
    PATIENCE,
    Outcomes,
    checked_store,
    finished,
    frequent_pipeline,
    long_waits,
    pipeline,
    skipped,
    step,
    surviving,
)

#: An update that starts later than this has missed its time.
MISSED_AFTER = timedelta(minutes=15)
#: A flare's forecast leaves the slower services to the hourly updates, unless those have stopped.
_REST_AFTER_FLARE = HOUR
_PUBLISH, _ALERT = "Publish", "Alert"


@dataclass
class Issued:
    forecast: pl.DataFrame
    #: Where the page is; None if it could not be written.
    page: str | None
    #: What made this forecast, or its publication, worse than usual.
    problems: list[str]
    #: Failures that did not, such as that of one flare service among three.
    warnings: list[str]


@pipeline
def ingest() -> State:
    """Fetch what an update would, without a forecast, and restart a daily run that was lost."""
    store, settings = checked_store()
    faults: list[str] = []
    with surviving(faults):
        repeat_lost_daily_runs()
    outcomes = fetch_live(store, settings, times.now(), longer_rest=timedelta())
    return finished(faults + outcomes.problems + outcomes.warnings)


@pipeline
def daily(at: datetime | None = None) -> State:
    """Fetch, forecast, verify and publish. The issue time is the hour the run was due."""
    store, settings = checked_store()
    issue_time = checked_issue_time(at or _scheduled_time().replace(minute=0, second=0))

    outcomes = fetch_live(store, settings, issue_time)
    # Nobody watches a deployment's run, so it waits out a store that is briefly away.
    waits = long_waits(settings) if deployment.id else None
    forecast = _forecast(partial(issue_forecast, store, settings, issue_time), outcomes, waits)
    outcomes.attempt("Verify", lambda: verify(store, settings))
    page = outcomes.attempt(_PUBLISH, lambda: publish(store, settings, issue_time))
    state = _tell(store, settings, forecast, page, outcomes, timedelta())
    artifacts.forecast(forecast, outcomes.problems + outcomes.warnings)
    run_shadows(store, settings, forecast)
    return state


@frequent_pipeline(timeout=timedelta(minutes=45))
def update(at: datetime | None = None, after_flare: bool = False) -> State:
    """Fetch, forecast and publish: for the time the run was due, or for the flares that wait."""
    due = checked_issue_time(at or _scheduled_time())
    if not after_flare and due == times.floor_day(due):
        return skipped("00:00 UTC is the time of the daily forecast.")
    if not after_flare and times.now() - due > MISSED_AFTER:
        return skipped(f"The update for {due:%F %H:%M} UTC was missed, and is not made up for.")
    store, settings = checked_store()
    if after_flare:
        with store.lock("flare-forecast"):
            return _update_after_flares(store, settings)
    outcomes = fetch_live(store, settings, due, longer_rest=timedelta())
    # If a silent service has held the run up, the forecast is not dated back.
    issue_time = due if times.now() - due <= MISSED_AFTER else _present_issue_time()
    return _issue_update(store, settings, issue_time, outcomes)


def _update_after_flares(store: Store, settings: Settings) -> State:
    if not (flares := watch.waiting_flares(store, settings)):
        return skipped("No flare waits for a forecast.")
    begun, model_id = {flare.issue_time for flare in flares}, serving_id(store, settings.flux_scale)
    issue_time = begun.pop() if len(begun) == 1 else None
    if issue_time and standing_forecast(store, issue_time, model_id) is not None:
        outcomes = Outcomes()  # an earlier run stored the forecast, and got no further
    else:
        brief = watch.with_brief_waits(settings)
        outcomes = fetch_live(store, brief, times.now(), longer_rest=_REST_AFTER_FLARE)
        if not (flares := watch.in_catalogue(store, settings, flares)):
            causes = outcomes.problems + outcomes.warnings
            return skipped("\n".join(["SWPC's lists do not have the flare yet.", *causes]))
        issue_time = _present_issue_time()
        watch.note_forecast(store, flares, issue_time, answered=False)
    state = _issue_update(store, settings, issue_time, outcomes)
    if not (outcomes.failures[_PUBLISH] or outcomes.failures[_ALERT]):
        watch.note_forecast(store, flares, issue_time, answered=True)
    return state


def _scheduled_time() -> datetime:
    return times.from_seconds(flow_run.scheduled_start_time.timestamp())


def _present_issue_time() -> datetime:
    """Now, but never a whole hour, which belongs to the daily forecast or to an hourly update."""
    now = times.now().replace(microsecond=0)
    return now if now.minute or now.second else now + SECOND


def _issue_update(store: Store, settings: Settings, at: datetime, outcomes: Outcomes) -> State:
    """Scoring is left to the daily run."""
    forecast = _forecast(partial(issue_forecast, store, settings, at, automatic=True), outcomes)
    page = outcomes.attempt(_PUBLISH, lambda: publish(store, settings))
    return _tell(store, settings, forecast, page, outcomes, PATIENCE)


def _forecast(
    work: Callable[[], pl.DataFrame], outcomes: Outcomes, retry_after: list[float] | None = None
) -> pl.DataFrame:
    try:
        forecast = step("Forecast", work, retry_after=retry_after)
    except NotEnoughDataError as error:  # the failed fetches, if any, are the cause
        causes = outcomes.problems + outcomes.warnings
        raise NotEnoughDataError("\n".join([str(error), *causes])) from None
    outcomes.failures |= input_faults(forecast)  # apart, so that one loss does not hide the next
    return forecast


def _tell(
    store: Store,
    settings: Settings,
    forecast: pl.DataFrame,
    page: str | None,
    outcomes: Outcomes,
    patience: timedelta,
) -> State:
    """Send what messages are due, and give the run's final state."""
    with outcomes.noting("Report faults"):
        report_faults(settings, "degraded forecast", outcomes.failures, patience)
    with outcomes.noting(_ALERT):
        if settings.notify_block != "off":
            alert_on_levels(store, settings, forecast, partial(notify, settings))
    issued = Issued(forecast, page, outcomes.problems, outcomes.warnings)
    return finished(issued.problems + issued.warnings, issued)
