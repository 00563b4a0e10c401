"""Flare history as exponentially decayed counts, per region and for the whole Sun.

A row is NaN where the catalogue has too little to tell: an unknown history is never an empty one.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from flarepipe.dataset.events import CLASS_FLUX, Spans, pair_flares
from flarepipe.flares import coverage
from flarepipe.flares.attribution import ATTRIBUTED, ATTRIBUTION_MIN_FLARES, ATTRIBUTION_MIN_SHARE
from flarepipe.flares.catalogue import Catalogue
from flarepipe.frames import epoch_seconds
from flarepipe.parameters import Series
from flarepipe.sharp.records import NUMBERED
from flarepipe.times import DAY_SECONDS, HOUR_SECONDS

#: No flare older than this affects a forecast.
HISTORY_DAYS = 120
_REGION_DECAY_HOURS = (12, 48, 200)
_SUN_DECAY_HOURS = (12, 72, 650)
# B flares are left out: how many are seen depends on the Sun's background, not on the region.
_MEASURES = ("count", "m_count", "root_flux", "flux")


def feature_names(prefix: str, decay_hours: Sequence[int]) -> list[str]:
    return [f"{prefix}_{measure}_{hours}h" for hours in decay_hours for measure in _MEASURES]


def region_history(
    rows: pl.DataFrame, catalogue: Catalogue, series: Series, cutoff: np.ndarray
) -> pl.DataFrame:
    """``log(1 + sum)`` of the flares of each row's regions that peaked by its cutoff."""
    sums, covered = _decayed_sums(rows, catalogue, series, cutoff, _REGION_DECAY_HOURS)
    numbered = rows.select(NUMBERED).to_series().to_numpy()
    # Three quarters of the middle time scale: three days without a gap, or a gap of 14 hours.
    known = numbered & (covered[:, 1] >= 0.75) & _attribution_is_sound(catalogue, cutoff)
    known &= ~_lacks_large_flare(catalogue, cutoff)
    return _frame(feature_names("flares", _REGION_DECAY_HOURS), np.log1p(sums), known)


def sun_history(catalogue: Catalogue, cutoff: np.ndarray) -> tuple[pl.DataFrame, np.ndarray]:
    """``log(0.5 + sum)`` of all flares, and whether each row rests on a full stretch of them."""
    sums, covered = _decayed_sums(None, catalogue, "definitive", cutoff, _SUN_DECAY_HOURS)
    known = covered[:, 2] >= 0.12  # the last 3.5 days, or everything until two months ago
    features = _frame(feature_names("c1_flares", _SUN_DECAY_HOURS), np.log(sums + 0.5), known)
    # The shortest time scale may lack its last 14 hours, as a region's history may.
    full = (covered >= [0.3, 0.75, 0.75]).all(axis=1)
    return features, full & ~_lacks_large_flare(catalogue, cutoff)


def _frame(names: list[str], values: np.ndarray, known: np.ndarray) -> pl.DataFrame:
    values = np.where(known[:, None], values, np.nan).astype(np.float32)
    return pl.DataFrame(dict(zip(names, values.T, strict=True)))


def _lacks_large_flare(catalogue: Catalogue, cutoff: np.ndarray) -> np.ndarray:
    """Whether the last two days had an unlisted M or X flare, which no filling in makes up for."""
    missed = epoch_seconds(
        catalogue.gaps.filter(pl.col("flux") >= CLASS_FLUX["M"])["known_at"].sort()
    )
    before, by = np.searchsorted(missed, [cutoff - 2 * DAY_SECONDS, cutoff], side="right")
    return by > before


def _decayed_sums(
    rows: pl.DataFrame | None,
    catalogue: Catalogue,
    series: Series,
    cutoff: np.ndarray,
    decay_hours: Sequence[int],
) -> tuple[np.ndarray, np.ndarray]:
    """Each measure summed with weights ``exp(-age / decay)``, and each decay's covered share."""
    periods = Spans.covered(catalogue.coverage, CLASS_FLUX["C"])
    # Until a gap could be told, it passed for covered time.
    gaps = coverage.union(
        catalogue.gaps.select("start", "end", pl.col("known_at").dt.epoch("s")).rows()
    )
    spans = [(start, end, np.inf) for start, end in zip(periods.start, periods.end, strict=True)]
    spans += [(start.timestamp(), end.timestamp(), known_at) for start, end, known_at in gaps]
    peaks = epoch_seconds(catalogue.flares["peak"])
    between_gaps = pl.col("peak").is_in(pl.concat(catalogue.gaps["start", "end"]).implode())
    flares = catalogue.flares.filter(
        between_gaps | pl.Series(periods.contain(peaks, peaks)), pl.col("flux") >= CLASS_FLUX["C"]
    )
    pairs = pair_flares(rows, flares, series, cutoff - HISTORY_DAYS * DAY_SECONDS, cutoff)
    age, size = cutoff[pairs.row] - pairs.peak, pairs.flux / CLASS_FLUX["C"]
    measures = [np.ones_like(size), pairs.flux >= CLASS_FLUX["M"], np.sqrt(size), size]

    sums = np.empty((len(cutoff), len(decay_hours), len(measures)))
    covered = np.empty((len(cutoff), len(decay_hours)))
    rate = None
    for index, hours in reversed(list(enumerate(decay_hours))):
        weight = np.exp(-age / (hours * HOUR_SECONDS))
        seen = np.column_stack([np.bincount(pairs.row, weight * m, len(cutoff)) for m in measures])
        share = covered[:, index] = _covered_share(spans, cutoff, hours)
        # Hours that the catalogue lacks are given the rate seen over the next longer time scale.
        if rate is None:
            rate = seen / (hours * np.maximum(share, 1e-9)[:, None])
        sums[:, index] = seen + (1 - share[:, None]) * hours * rate
        rate = sums[:, index] / hours
    return sums.reshape(len(cutoff), len(decay_hours) * len(measures)), covered


def _covered_share(
    spans: Sequence[tuple[float, float, float]], cutoff: np.ndarray, decay_hours: int
) -> np.ndarray:
    """Each span is a start, an end, and the cutoff from which it no longer counts as covered."""
    span, decay = HISTORY_DAYS * DAY_SECONDS, decay_hours * HOUR_SECONDS
    times, of_row = np.unique(cutoff, return_inverse=True)
    share = np.zeros(len(times))
    for start, end, until in spans:
        oldest, newest = (np.clip(times - edge, 0, span) for edge in (start, end))
        share += (np.exp(-newest / decay) - np.exp(-oldest / decay)) * (times < until)
    return np.minimum(share / (1 - np.exp(-span / decay)), 1)[of_row]


def _attribution_is_sound(catalogue: Catalogue, cutoff: np.ndarray) -> np.ndarray:
    """The labels' monthly rule, over the 30 days before each cutoff so as not to look ahead.

    It must also hold for the newest flares alone, which carry most of a history's weight.
    """
    flares = catalogue.flares.filter(pl.col("flux") >= CLASS_FLUX["C"])
    attributed = np.append(0, np.cumsum(flares.select(ATTRIBUTED).to_series().to_numpy()))
    first, last = (
        np.searchsorted(epoch_seconds(flares["peak"]), edge, side="right")
        for edge in (cutoff - 30 * DAY_SECONDS, cutoff)
    )
    since = np.stack([first, np.maximum(last - ATTRIBUTION_MIN_FLARES, first)])
    enough = attributed[last] - attributed[since] >= ATTRIBUTION_MIN_SHARE * (last - since)
    return enough.all(axis=0) | (last - first < ATTRIBUTION_MIN_FLARES)
