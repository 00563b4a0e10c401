"""Fetching a past period: its SHARP records month by month, and then its flares."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from flarepipe import times
from flarepipe.console import progress
from flarepipe.errors import InputError, SourceError
from flarepipe.flares.fetch import FlareFetch, fetch_flares
from flarepipe.parameters import Series
from flarepipe.settings import Settings
from flarepipe.sharp.fetch import Fetched, check_period, fetch_lorentz, fetch_sharp
from flarepipe.store import Store


@dataclass(frozen=True)
class Backfill:
    #: What came from JSOC: by kind of record, and then by month.
    fetched: dict[str, dict[str, Fetched]]
    #: Why JSOC was given up on. The flares are fetched all the same.
    jsoc_failure: str | None
    flares: FlareFetch


def chosen_series(*, nrt: bool, lorentz: bool) -> Series:
    if nrt and lorentz:
        raise InputError("cgem.lorentz has no near-real-time version: leave out nrt or lorentz.")
    return "nrt" if nrt else "definitive"


def fetch_period(
    store: Store,
    settings: Settings,
    period: tuple[datetime, datetime],
    series: Series,
    *,
    lorentz: bool,
    run_step: Callable[[str, Callable[[], Any]], Any] = lambda name, work: work(),
) -> Backfill:
    """Fetch what is missing or unsettled, newest first. ``run_step(name, work)`` runs each step."""
    start, end = check_period(*period)
    fetches = {"SHARP": partial(fetch_sharp, store, settings, series=series)}
    if lorentz:
        fetches["Lorentz forces"] = partial(fetch_lorentz, store, settings)
    fetched: dict[str, dict[str, Fetched]] = defaultdict(dict)
    failure = None
    try:
        for month in progress(times.months_between(start, end)[::-1], "Fetching from JSOC"):
            first, last = times.month_bounds(month)
            for what, fetch in fetches.items():
                work = partial(fetch, max(start, first), min(end, last))
                fetched[what][month] = run_step(f"Fetch {what} of {month}", work)
    except SourceError as error:
        failure = str(error)
    flares = run_step("Fetch flares", partial(fetch_flares, store, settings, start, end))
    return Backfill(fetched, failure, flares)
