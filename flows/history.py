"""Flows that keep the training data: past records, flares and the labelled windows."""

from datetime import datetime, timedelta
from functools import partial

from prefect.states import State

from flarepipe import times
from flarepipe.dataset.keeping import update_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.errors import InputError, SourceError
from flarepipe.flares.fetch import fetch_flares
from flarepipe.parameters import Series
from flarepipe.settings import Settings
from flarepipe.sharp.fetch import check_period, fetch_lorentz, fetch_sharp
from flarepipe.store import Store

from . import artifacts
from .steps import finished, long_waits, open_store, pipeline, step, surviving

#: Definitive days are revised, or filled in after an outage, for up to a year.
REFRESHED = timedelta(days=366)


@pipeline
def backfill(start: datetime, end: datetime, nrt: bool = False, lorentz: bool = False) -> State:
    """Fetch SHARP records and flares from start to before end, a month to a task."""
    if nrt and lorentz:
        raise InputError("cgem.lorentz has no near-real-time version.")
    store, settings = open_store()
    series: Series = "nrt" if nrt else "definitive"
    period = times.as_utc(start), times.as_utc(end)
    return finished(_fetch_period(store, settings, *period, series, lorentz))


@pipeline
def dataset(name: str = "default") -> None:
    """Build or update the labelled windows."""
    _build(*open_store(), name)


@pipeline
def refresh() -> State:
    """Fetch what is new or revised of the past year, and update the default dataset."""
    store, settings = open_store()
    lorentz = bool(DatasetSpec.from_settings(settings).lorentz_parameters)
    end = times.floor_day(times.now())
    problems: list[str] = []
    with surviving(problems):
        problems += _fetch_period(store, settings, end - REFRESHED, end, "definitive", lorentz)
    _build(store, settings, "default")
    return finished(problems)


def _fetch_period(
    store: Store, settings: Settings, start: datetime, end: datetime, series: Series, lorentz: bool
) -> list[str]:
    """Returns the failures of flare services, which stand in for each other."""
    start, end = check_period(start, end)
    fetches = {f"{series} SHARP records": partial(fetch_sharp, series=series)}
    if lorentz:
        fetches["Lorentz forces"] = partial(fetch_lorentz)
    rows = []
    for month in reversed(times.months_between(start, end)):
        first, last = times.month_bounds(month)
        period = max(start, first), min(end, last)
        for what, fetch in fetches.items():
            work = partial(fetch, store, settings, *period)
            fetched = step(f"Fetch {what} of {month}", work, retry_after=long_waits(settings))
            rows.append({"month": month, "what": what} | vars(fetched))
    artifacts.table("backfill", "What was fetched from JSOC", rows)

    flares = step("Fetch flares", lambda: fetch_flares(store, settings, start, end))
    if flares.failures and flares.failures.keys() == flares.rows.keys() >= {"NCEI", "HEK"}:
        raise SourceError("; ".join(flares.failures.values()))
    return list(flares.failures.values())


def _build(store: Store, settings: Settings, name: str) -> None:
    sheet = step("Build the dataset", lambda: update_dataset(store, settings, name))
    artifacts.markdown("dataset", sheet.markdown())
