"""Past issue times with what followed them: the examples of the whole Sun and of the fallback.

They go through the code of live forecasts, and so meet outages and fallbacks as those occur.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil

import numpy as np
import polars as pl

from flarepipe import times
from flarepipe.dataset.events import CLASS_FLUX, Spans
from flarepipe.dataset.labels import outcome
from flarepipe.errors import NotEnoughDataError
from flarepipe.flares.catalogue import Catalogue
from flarepipe.frames import UTC_TIME, epoch_seconds
from flarepipe.inputs.delays import DELAYS
from flarepipe.inputs.features import RETIRED, sun_features
from flarepipe.inputs.gather import Inputs
from flarepipe.inputs.hindsight import in_hindsight
from flarepipe.network.levels import LEVELS
from flarepipe.parameters import SERIES
from flarepipe.periods import DISK_PERIODS, Period
from flarepipe.settings import FluxScale
from flarepipe.store import Store
from flarepipe.times import Span

_MOST_SUN_ISSUES = 50_000
#: A break in the flare lists that is shorter than this does not end a span of training.
_SHORTEST_BREAK = timedelta(days=60)
_LONGEST_HELD_BACK = timedelta(days=730)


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
    covered = Spans.covered(catalogue.coverage, CLASS_FLUX["C"])
    none = NotEnoughDataError("No flare list that reaches class C covers the training period.")
    if not len(covered.start):
        raise none
    first, last = times.from_seconds(covered.start[0]), times.from_seconds(covered.end[-1])
    issued = pl.Series(spaced_times(times.floor_day(first), last, _MOST_SUN_ISSUES), dtype=UTC_TIME)
    seconds = epoch_seconds(issued)
    levels = np.concatenate(
        [
            outcome(None, catalogue, SERIES[0], seconds + start, [hours], LEVELS).exceeded
            for start, hours in (
                (p.start_hours * times.HOUR_SECONDS, p.end_hours - p.start_hours)
                for p in DISK_PERIODS
            )
        ],
        axis=1,
    )
    known = np.isfinite(levels).any(axis=(1, 2)) & covered.contain(seconds, seconds)
    if not known.any():
        raise none
    issued = issued.filter(known)
    breaks = np.flatnonzero(covered.start[1:] - covered.end[:-1] > _SHORTEST_BREAK.total_seconds())
    starts = map(times.from_seconds, covered.start[[0, *breaks + 1]])
    ends = (min(times.from_seconds(end), until) for end in covered.end[[*breaks, -1]])
    held_back_from = max(issued[len(issued) * 2 // 3], issued[-1] - _LONGEST_HELD_BACK)
    return SunExamples(
        issued,
        sun_features(store, issued, catalogue, scale, DELAYS)[0].drop(
            pl.selectors.matches(RETIRED)
        ),
        levels[known],
        list(zip(starts, ends, strict=True)),
        times.floor_day(held_back_from),
    )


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
