"""Finding the spans in which all flare lists were silent although the Sun may have flared.

The lists are checked against the X-ray flux or, where there is none, the recent flare rate.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import StrEnum

import numpy as np
import polars as pl

from flarepipe import times
from flarepipe.flares import coverage
from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.flares.coverage import CoveredSpan
from flarepipe.flares.xrays import LONGEST_DROPOUT, FluxSummary
from flarepipe.frames import UTC_TIME
from flarepipe.times import DAY, DAY_SECONDS, HOUR

#: ``known_at`` is the first instant at which the gap could be told. ``flux`` is that of the
#: peak that no list has, in W/m².
GAPS = pl.Schema(
    {
        "start": UTC_TIME,
        "end": UTC_TIME,
        "known_at": UTC_TIME,
        "cause": pl.String(),
        "flux": pl.Float64(),
    }
)
Gap = tuple[datetime, datetime, datetime, str, float | None]


class GapCause(StrEnum):
    OUTAGE = "GOES was not measuring X-rays (an outage)"
    UNLISTED = "the flare lists were silent about a peak in the X-ray flux"
    IMPLAUSIBLE = "the flare lists were silent for longer than the recent flare rate allows"


# A silence is implausible once this many flares of C and up were due in it. Flares come in
# clusters, the more so the fewer they are, so under the busy rate more must have been due.
_FLARES_DUE = 8
_BUSY_FLARES_PER_DAY = 5
_SHORTEST_SILENCE_DAYS = 0.75
# A list without B flares is silent through many days on which a full one is not.
_SLOWER_WITHOUT_B = 8
# A listed flare this near explains a peak. SWPC leaves out some C flares that are close to
# another flare, but no large one.
_NEAR_SMALL, _NEAR_LARGE = timedelta(hours=3), HOUR


def find_gaps(flares: pl.DataFrame, listed: list[CoveredSpan], xrays: FluxSummary) -> list[Gap]:
    """The spans that the sources claim to cover, in ``listed``, and do not. They can overlap."""
    if not listed:
        return []
    found = [
        *_outages(flares, xrays),
        *_unlisted(flares, listed, xrays),
        *_implausible(flares, listed, xrays),
    ]
    return sorted(
        (start, end, known_at, cause, flux)
        for first, last, known_at, cause, flux in found
        for start, end, _ in coverage.clip(listed, first, last)
    )


def _outages(flares: pl.DataFrame, xrays: FluxSummary) -> Iterator[Gap]:
    for start, end, _ in coverage.union((*span, 0) for span in xrays.outages):
        # A flare that is listed in it shows that another satellite has taken over.
        end = min([end, *flares.filter(pl.col("start") > start)["start"].head(1)])
        if end - start > LONGEST_DROPOUT:
            yield start, end, start + LONGEST_DROPOUT, GapCause.OUTAGE.value, None


def _unlisted(flares: pl.DataFrame, listed: list[CoveredSpan], xrays: FluxSummary) -> Iterator[Gap]:
    """The silence around each peak that no list has, since it may hide weaker flares too."""
    starts, peaks, flux = (flares[name].to_numpy() for name in ("start", "peak", "flux_modern"))
    ends = flares.select(pl.coalesce("end", "peak")).to_series().to_numpy()
    for time, seen in xrays.peaks:
        large = seen >= LETTER_FLUX["M"]
        near, at = _NEAR_LARGE if large else _NEAR_SMALL, np.datetime64(time.replace(tzinfo=None))
        first, last = np.searchsorted(peaks, [at - np.timedelta64(DAY), at + np.timedelta64(DAY)])
        around = slice(first, last)
        fits = (starts[around] - at <= near) & (at - ends[around] <= near)
        if (fits & (flux[around] >= large * seen / 2)).any():
            continue
        if not any(start <= time <= end for start, end, _ in listed):
            continue
        others = flares["peak"][int(first) : int(last)]
        start = max([time - DAY, *(peak for peak in others if peak < time)])
        end = min([time + DAY, *(peak for peak in others if peak > time)])
        if time + near > listed[-1][1]:  # the lists may yet catch up
            start = time
        yield start, end, time + near, GapCause.UNLISTED.value, seen


def _implausible(
    flares: pl.DataFrame, listed: list[CoveredSpan], xrays: FluxSummary
) -> Iterator[Gap]:
    """Silences without X-ray flux that last too long for the flare rate before them."""
    unmeasured = coverage.without(listed, xrays.measured)
    if not unmeasured or flares.is_empty():
        return
    peaks = flares["peak"].dt.epoch("s").to_numpy()
    day_of_peak = np.interp(peaks, *_covered_days(listed))
    c_and_up = flares["flux_modern"].to_numpy() >= LETTER_FLUX["C"]
    counted, so_far = day_of_peak[c_and_up], np.cumsum(c_and_up)

    def per_day(days: int) -> np.ndarray:
        return (so_far - np.searchsorted(counted, day_of_peak - days)).clip(1e-6) / days

    # A burst alone does not make a busy Sun, and a lull just before does not make a quiet one.
    rate = np.maximum(np.minimum(per_day(3), per_day(7)), per_day(27) / 2)
    allowed = _FLARES_DUE / rate * np.maximum(_BUSY_FLARES_PER_DAY / rate, 1)
    allowed = np.maximum(allowed, _SHORTEST_SILENCE_DAYS)

    edges, totals = _covered_days(unmeasured, _SLOWER_WITHOUT_B)
    began = np.interp(peaks, edges, totals)
    for index in np.flatnonzero(np.diff(began, append=totals[-1]) > allowed).tolist():
        known_at = times.from_seconds(int(np.interp(began[index] + allowed[index], totals, edges)))
        start, *later = flares["peak"][index : index + 2]
        for first, last, _ in coverage.clip(unmeasured, start, later[0] if later else None):
            yield first, last, known_at, GapCause.IMPLAUSIBLE.value, None


def _covered_days(
    periods: list[CoveredSpan], slowed_without_b: float = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The spans' edges in epoch seconds, and at each edge the days covered so far."""
    edges = np.array([[start.timestamp(), end.timestamp()] for start, end, _ in periods])
    floors = np.array([floor for _, _, floor in periods])
    days = np.diff(edges)[:, 0] / DAY_SECONDS * (floors <= coverage.COMPLETE_FLUX)
    days /= np.where(floors >= LETTER_FLUX["C"], slowed_without_b, 1)
    return edges.ravel(), np.append(0, np.cumsum(days)).repeat(2)[1:-1]
