"""Past issue times, and what followed them. That serves outcomes, and never features.

Examples go through the code of live forecasts, and so meet outages and fallbacks as those occur.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil

import numpy as np
import polars as pl

from flarepipe import times
from flarepipe.dataset.events import Spans
from flarepipe.dataset.labels import NUMBERING_DELAY, eventual_numbers, outcome
from flarepipe.errors import InputError, NotEnoughDataError
from flarepipe.flares.catalogue import Catalogue
from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.frames import UTC_TIME, epoch_seconds
from flarepipe.inputs.delays import DELAYS, GAP
from flarepipe.inputs.features import RETIRED, sun_features
from flarepipe.inputs.gather import Inputs
from flarepipe.network.levels import LEVELS
from flarepipe.parameters import SERIES, Series
from flarepipe.periods import DISK_PERIODS, Period
from flarepipe.settings import FluxScale
from flarepipe.sharp.records import read_records
from flarepipe.store import Store
from flarepipe.times import Span

MAX_ISSUES = 200_000

_MOST_SUN_ISSUES = 50_000
#: A break in the flare lists that is shorter than this does not end a span of training.
_SHORTEST_BREAK = timedelta(days=60)
_LONGEST_HELD_BACK = timedelta(days=730)


def past_issue_times(start: datetime, end: datetime, every: timedelta) -> list[datetime]:
    """From ``start`` to just before ``end``."""
    if start >= end:
        raise InputError("The end must be after the start; it is excluded.")
    if (count := -((start - end) // every)) > MAX_ISSUES:
        raise InputError(f"That is {count:,} forecasts, and the limit is {MAX_ISSUES:,}.")
    if start + every * (count - 1) > times.now():
        raise InputError("The period reaches into the future; end it by today.")
    return [start + every * index for index in range(count)]


def parse_step(text: str) -> timedelta:
    """The time between issues, from ``6h`` or ``1d``."""
    if not (match := re.fullmatch(r"([1-9]\d{0,3}) ?([hd])", str(text).strip().lower())):
        raise InputError(f"--every takes whole hours or days, as in 6h or 1d, not {text!r}.")
    return timedelta(hours=int(match[1]) * (24 if match[2] == "d" else 1))


def in_hindsight(store: Store, rows: pl.DataFrame, series: Series) -> pl.DataFrame:
    """Region rows with the numbers that live patches gained soon after."""
    if series != "nrt":
        return rows
    rows = rows.with_columns(cutoff=pl.col("issue_time") - GAP)
    first, last = rows.select(pl.min("cutoff"), last=pl.max("cutoff")).row(0)
    records = read_records(store, "nrt", first, last + NUMBERING_DELAY, columns=["noaa_ars"])
    return rows.with_columns(noaa_ars=eventual_numbers(rows, records, "cutoff"))


def spaced_times(first: datetime, last: datetime, most: int) -> list[datetime]:
    """Every six hours or, if that would be too many, an odd number, which visits every hour."""
    hours = ceil((last - first) / timedelta(hours=most))
    step = timedelta(hours=6 if hours <= 6 else hours | 1)
    return pl.datetime_range(first, max(first, last), step, eager=True).to_list()


@dataclass(frozen=True)
class SunExamples:
    issue_times: pl.Series
    features: pl.DataFrame
    #: Issues × ``DISK_PERIODS`` × flux levels; NaN where unknown.
    levels: np.ndarray
    #: The times that they come from.
    spans: list[Span]
    #: The last third, or at most two years.
    held_back_from: datetime

    def days(self, chosen: pl.Series | None = None) -> int:
        issued = self.issue_times if chosen is None else self.issue_times.filter(chosen)
        return issued.dt.date().n_unique()


def sun_examples(
    store: Store, catalogue: Catalogue, scale: FluxScale, until: datetime
) -> SunExamples:
    """All the covered times before ``until``, whether or not they have SHARP records."""
    covered = Spans.covered(catalogue.coverage, LETTER_FLUX["C"])
    none = NotEnoughDataError("No flare list that reaches class C covers the training period.")
    if not len(covered.start):
        raise none
    first, last = times.from_seconds(covered.start[0]), times.from_seconds(covered.end[-1])
    issued = pl.Series(spaced_times(times.floor_day(first), last, _MOST_SUN_ISSUES), dtype=UTC_TIME)
    seconds = epoch_seconds(issued)

    def reached(period: Period) -> np.ndarray:
        start = seconds + period.start_hours * times.HOUR_SECONDS
        hours = period.end_hours - period.start_hours
        return outcome(None, catalogue, SERIES[0], start, [hours], LEVELS).exceeded

    levels = np.concatenate([reached(period) for period in DISK_PERIODS], axis=1)
    known = np.isfinite(levels).any(axis=(1, 2)) & covered.contain(seconds, seconds)
    if not known.any():
        raise none
    issued = issued.filter(known)
    breaks = np.flatnonzero(covered.start[1:] - covered.end[:-1] > _SHORTEST_BREAK.total_seconds())
    starts = map(times.from_seconds, covered.start[[0, *breaks + 1]])
    ends = (min(times.from_seconds(end), until) for end in covered.end[[*breaks, -1]])
    held_back_from = max(issued[len(issued) * 2 // 3], issued[-1] - _LONGEST_HELD_BACK)
    features = sun_features(store, issued, catalogue, scale, DELAYS)[0].select(pl.exclude(RETIRED))
    spans = list(zip(starts, ends, strict=True))
    return SunExamples(issued, features, levels[known], spans, times.floor_day(held_back_from))


def with_region_levels(
    store: Store, batches: Iterable[Inputs], catalogue: Catalogue, periods: list[Period]
) -> list[tuple[Inputs, np.ndarray]]:
    """Each batch with regions × periods × flux levels of what followed; NaN where unknown."""
    found, hours = [], [period.end_hours for period in periods]
    for inputs in batches:
        levels = np.full((inputs.regions.height, len(periods), len(LEVELS)), np.nan, np.float32)
        for series in SERIES:  # a forecast prefers live records, whatever the model was fitted to
            if (chosen := inputs.regions["series"].fill_null(SERIES[0]) == series).any():
                rows = in_hindsight(store, inputs.regions.filter(chosen), series)
                start = epoch_seconds(rows["issue_time"])
                levels[chosen] = outcome(rows, catalogue, series, start, hours, LEVELS).exceeded
        found.append((inputs, levels))
    return found
