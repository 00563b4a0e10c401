"""Flows that keep the training data: past records, flares and the labelled windows."""

from datetime import datetime, timedelta
from functools import partial

from prefect.states import State

from flarepipe import times
from flarepipe.backfill import chosen_series, fetch_period
from flarepipe.dataset.build import kept_spec, update_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.errors import SourceError
from flarepipe.parameters import Series
from flarepipe.settings import Settings
from flarepipe.store import Store
from flarepipe.times import Span

from . import artifacts
from .steps import checked_store, finished, long_waits, pipeline, step, surviving

#: Definitive days are revised, or filled in after an outage, for up to a year.
REFRESHED = timedelta(days=366)


@pipeline
def backfill(start: datetime, end: datetime, nrt: bool = False, lorentz: bool = False) -> State:
    """Fetch SHARP records, flares and bulletins from start to before end, a month to a task."""
    series = chosen_series(nrt=nrt, lorentz=lorentz)
    store, settings = checked_store()
    period = times.as_utc(start), times.as_utc(end)
    return finished(_fetch_period(store, settings, period, series, lorentz))


@pipeline
def dataset(name: str = "default") -> None:
    """Build or update the labelled windows."""
    _build(*checked_store(), name)


@pipeline
def refresh() -> State:
    """Fetch what is new or revised of the past year, and update the default dataset."""
    store, settings = checked_store()
    spec = DatasetSpec.from_settings(settings, kept_spec(store, "default"))
    lorentz = bool(spec.lorentz_parameters)
    end = times.floor_day(times.now())
    problems: list[str] = []
    with surviving(problems):
        problems += _fetch_period(store, settings, (end - REFRESHED, end), "definitive", lorentz)
    _build(store, settings, "default")
    return finished(problems)


def _fetch_period(
    store: Store,
    settings: Settings,
    period: Span,
    series: Series,
    lorentz: bool,
) -> list[str]:
    """Fetch a period as tasks. Returns the failures that the rest of the work can do without."""
    task = partial(step, retry_after=long_waits(settings))
    result = fetch_period(store, settings, period, series, lorentz=lorentz, run_step=task)
    rows = [
        {"month": month, "what": what} | vars(fetched)
        for what, months in result.fetched.items()
        for month, fetched in months.items()
    ]
    artifacts.table("backfill", "What was fetched from JSOC", rows)
    if result.jsoc_failure:
        raise SourceError(result.jsoc_failure)
    flares = result.flares
    if flares.failures and flares.failures.keys() == flares.rows.keys() >= {"NCEI", "HEK"}:
        raise SourceError("; ".join(flares.failures.values()))
    return list(filter(None, [*flares.failures.values(), result.bulletin_failure]))


def _build(store: Store, settings: Settings, name: str) -> None:
    sheet = step("Build the dataset", lambda: update_dataset(store, settings, name))
    artifacts.markdown("dataset", sheet.markdown())
