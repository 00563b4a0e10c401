"""Fetching a past period: its SHARP records month by month, and then its flares and bulletins."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from flarepipe import times
from flarepipe.console import progress
from flarepipe.errors import DamagedFileError, InputError, SourceError
from flarepipe.flares.fetch import FlareFetch, fetch_flares
from flarepipe.parameters import Series
from flarepipe.settings import Settings
from flarepipe.sharp.fetch import FIRST_RECORD_DAY, Fetched, fetch_lorentz, fetch_sharp
from flarepipe.store import Store
from flarepipe.swpc.fetch import FIRST_BULLETIN_DAY, fetch_bulletins
from flarepipe.times import Span


@dataclass(frozen=True)
class Backfill:
    #: What came from JSOC: by kind of record, and then by month.
    fetched: dict[str, dict[str, Fetched]]
    #: Why JSOC was given up on. The flares are fetched all the same.
    jsoc_failure: str | None
    flares: FlareFetch
    #: How many days of SWPC's bulletins were stored; None if that failed, and then why.
    bulletins: int | None
    bulletin_failure: str | None


def check_period(start: datetime, end: datetime) -> Span:
    """The part of a period for which some service has data."""
    refusal = f"Flares and bulletins run from {FIRST_BULLETIN_DAY:%Y} to the present, and SHARP"
    refusal += f" records from {FIRST_RECORD_DAY:%F}."
    return times.past_part(start, end, FIRST_BULLETIN_DAY, refusal)


def chosen_series(*, nrt: bool, lorentz: bool) -> Series:
    if nrt and lorentz:
        raise InputError("cgem.lorentz has no near-real-time version: leave out nrt or lorentz.")
    return "nrt" if nrt else "definitive"


def fetch_period(
    store: Store,
    settings: Settings,
    period: Span,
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
        months = times.months_between(max(start, FIRST_RECORD_DAY), end)
        for month in progress(months[::-1], "Fetching from JSOC"):
            first, last = times.month_bounds(month)
            for what, fetch in fetches.items():
                work = partial(fetch, max(start, first), min(end, last))
                fetched[what][month] = run_step(f"Fetch {what} of {month}", work)
    except SourceError as error:
        failure = str(error)
    flares = run_step("Fetch flares", partial(fetch_flares, store, settings, start, end))

    def bulletins() -> tuple[int | None, str | None]:
        """A failure is returned, so that the step does not wait for hours to try again."""
        try:
            return fetch_bulletins(store, settings, start, end), None
        except (SourceError, DamagedFileError) as error:
            return None, str(error)

    return Backfill(fetched, failure, flares, *run_step("Fetch SWPC's bulletins", bulletins))
