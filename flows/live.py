"""Flows that follow the Sun as it is now: frequent ingest, and the daily forecast."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import polars as pl
from prefect.runtime import deployment, flow_run
from prefect.states import State

from flarepipe import times
from flarepipe.alerts import flare_alerts, forecast_problems
from flarepipe.errors import NotEnoughDataError
from flarepipe.flares.fetch import fetch_flares
from flarepipe.forecast.issue import issue_forecast
from flarepipe.forecast.issue import issue_time as checked_issue_time
from flarepipe.inputs.delays import GAP
from flarepipe.inputs.gather import RECORD_DAYS
from flarepipe.inputs.history import HISTORY_DAYS
from flarepipe.settings import Settings
from flarepipe.sharp.fetch import fetch_recent
from flarepipe.site import publish
from flarepipe.store import Store
from flarepipe.swpc.fetch import NEEDED_FOR, fetch_bulletins
from flarepipe.swpc.regions import fetch_swpc_regions
from flarepipe.verification import verify

from . import artifacts
from .catch_up import repeat_lost_daily_runs
from .notify import notify
from .steps import finished, long_waits, open_store, pipeline, step, surviving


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
    """Fetch new live records, flares and bulletins, and restart a daily run that was lost."""
    store, settings = open_store()
    faults: list[str] = []
    with surviving(faults):
        repeat_lost_daily_runs()
    problems, warnings = _fetch(store, settings, times.now())
    return finished(faults + problems + warnings)


@pipeline
def daily(at: datetime | None = None) -> State:
    """Fetch, forecast, verify and publish. The issue time is the hour the run was due."""
    store, settings = open_store()
    due = flow_run.scheduled_start_time.timestamp() // times.HOUR_SECONDS * times.HOUR_SECONDS
    issue_time = checked_issue_time(at or times.from_seconds(due))

    problems, warnings = _fetch(store, settings, issue_time)
    # Nobody watches a deployment's run, so it waits out a store that is briefly away.
    waits = long_waits(settings) if deployment.id else None
    work = partial(issue_forecast, store, settings, issue_time)
    try:
        forecast = step("Forecast", work, retry_after=waits)
    except NotEnoughDataError as error:  # the failed fetches, if any, are the cause
        raise NotEnoughDataError("\n".join([str(error), *problems, *warnings])) from None
    problems += forecast_problems(forecast)
    page = None
    with surviving(problems):
        step("Verify", lambda: verify(store, settings))
    with surviving(problems):
        page = step("Publish", lambda: publish(store, settings, issue_time))

    artifacts.forecast(forecast, problems + warnings)
    with surviving(problems):
        if problems:
            notify(settings, "degraded forecast", "\n".join(problems))
        _alert_once(store, settings, forecast)
    return finished(problems + warnings, Issued(forecast, page, problems, warnings))


def _alert_once(store: Store, settings: Settings, forecast: pl.DataFrame) -> None:
    """Noted only when sent, so that the repeat of a run that died before it still sends it."""
    sent, name = store.state("alerts"), f"{times.file_stamp(forecast['issue_time'][0])}.json"
    raised = flare_alerts(forecast, settings)
    if raised and settings.notify_block != "off" and sent.read(name, bytes) is None:
        notify(settings, "flare alert", "\n".join(raised))
        sent.write_json(name, raised)


def _fetch(store: Store, settings: Settings, until: datetime) -> tuple[list[str], list[str]]:
    """Fetch what a forecast needs. Returns the failures of JSOC and the store, and the others."""
    problems: list[str] = []
    warnings: list[str] = []
    with surviving(problems):
        since = until - timedelta(days=RECORD_DAYS)
        step("Fetch SHARP records", lambda: fetch_recent(store, settings, since, until))
    with surviving(warnings):
        step("Fetch SWPC's regions", lambda: fetch_swpc_regions(store, settings))
    with surviving(warnings):
        oldest = until - NEEDED_FOR
        step("Fetch SWPC's bulletins", lambda: fetch_bulletins(store, settings, oldest, until))
    with surviving(problems):
        first = until - GAP - timedelta(days=HISTORY_DAYS)
        flares = step("Fetch flares", lambda: fetch_flares(store, settings, first, until))
        warnings += flares.failures.values()
    return problems, warnings
