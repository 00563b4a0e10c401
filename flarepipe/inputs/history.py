"""Flare history as exponentially decayed counts, per region and for the whole Sun.

A row is NaN where the catalogue has too little to tell: an unknown history is never an empty one.
"""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from flarepipe.dataset.events import Spans, pair_flares
from flarepipe.flares import coverage
from flarepipe.flares.catalogue import Catalogue
from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.flares.schema import ATTRIBUTED, ATTRIBUTION_MIN_FLARES, ATTRIBUTION_MIN_SHARE
from flarepipe.frames import epoch_seconds
from flarepipe.parameters import Series
from flarepipe.settings import FluxScale
from flarepipe.sharp.records import NUMBERED
from flarepipe.times import DAY_SECONDS, HOUR_SECONDS

#: No flare older than this affects a forecast.
HISTORY_DAYS = 120
_REGION_DECAY_HOURS = (12, 48, 200)
_SUN_DECAY_HOURS = (3, 12, 72, 650)
#: The whole Sun's history counts flares from an old C1.0 up, where the early lists start.
_SUN_FLOOR_FLUX = {"as-reported": 1e-6, "modern": 1.4e-6}
#: Added to each measure's sum before its logarithm is taken, which sets how low a lull can read.
_SUN_OFFSETS = (0.02, 0.3, 0.02, 0.3)
# B flares are left out: how many are seen depends on the Sun's background, not on the region.
_MEASURES = ("count", "m_count", "root_flux", "flux")


def feature_names(prefix: str, decay_hours: Sequence[int]) -> list[str]:
    return [f"{prefix}_{measure}_{hours}h" for hours in decay_hours for measure in _MEASURES]


def region_history(
    rows: pl.DataFrame, catalogue: Catalogue, series: Series, cutoff: np.ndarray
) -> pl.DataFrame:
    """``log(1 + sum)`` of the flares of each row's regions that peaked by its cutoff."""

    def sums_of(flares: pl.DataFrame) -> np.ndarray:
        pairs = pair_flares(rows, flares, series, cutoff - HISTORY_DAYS * DAY_SECONDS, cutoff)
        age, measures = cutoff[pairs.row] - pairs.peak, _measures(pairs.flux, LETTER_FLUX["C"])
        weights = (np.exp(-age / (hours * HOUR_SECONDS)) for hours in _REGION_DECAY_HOURS)
        sums = [[np.bincount(pairs.row, w * m, len(cutoff)) for m in measures] for w in weights]
        return np.swapaxes(sums, 1, 2)

    sums, covered = _filled_in(sums_of, catalogue, cutoff, _REGION_DECAY_HOURS, LETTER_FLUX["C"])
    numbered = rows.select(NUMBERED).to_series().to_numpy()
    # Three quarters of the middle time scale: three days without a gap, or a gap of 14 hours.
    known = numbered & (covered[:, 1] >= 0.75) & _attribution_is_sound(catalogue, cutoff)
    known &= ~_lacks_large_flare(catalogue, cutoff)
    return _frame(feature_names("flares", _REGION_DECAY_HOURS), np.log1p(sums), known)


def sun_history(
    catalogue: Catalogue, cutoff: np.ndarray, scale: FluxScale = "modern"
) -> tuple[pl.DataFrame, np.ndarray]:
    """``log(offset + sum)`` of all flares, and whether each row rests on a full stretch of them."""
    sums, covered = _sun_sums(catalogue, cutoff, _SUN_DECAY_HOURS, _SUN_FLOOR_FLUX[scale])
    values = np.log(sums + np.tile(_SUN_OFFSETS, len(_SUN_DECAY_HOURS)))
    known = covered[:, -1] >= 0.12  # the last 3.5 days, or everything until two months ago
    # The 12-hour scale may lack its last 14 hours, as a region's history may.
    full = (covered >= [0, 0.3, 0.75, 0.75]).all(axis=1) & ~_lacks_large_flare(catalogue, cutoff)
    return _frame(feature_names("flares", _SUN_DECAY_HOURS), values, known), full


def format1_sun_history(catalogue: Catalogue, cutoff: np.ndarray) -> pl.DataFrame:
    """What the models of store format 1 read: ``log(0.5 + sum)`` of the flares from C1.0 up."""
    decay_hours = 12, 72, 650
    sums, covered = _sun_sums(catalogue, cutoff, decay_hours, LETTER_FLUX["C"])
    names = feature_names("c1_flares", decay_hours)
    return _frame(names, np.log(sums + 0.5), covered[:, -1] >= 0.12)


def _frame(names: list[str], values: np.ndarray, known: np.ndarray) -> pl.DataFrame:
    values = np.where(known[:, None], values, np.nan).astype(np.float32)
    return pl.DataFrame(dict(zip(names, values.T, strict=True)))


def _lacks_large_flare(catalogue: Catalogue, cutoff: np.ndarray) -> np.ndarray:
    """Whether the last two days had an unlisted M or X flare, which no filling in makes up for."""
    missed = epoch_seconds(
        catalogue.gaps.filter(pl.col("flux") >= LETTER_FLUX["M"])["known_at"].sort()
    )
    before, by = np.searchsorted(missed, [cutoff - 2 * DAY_SECONDS, cutoff], side="right")
    return by > before


def _inside_and_outside(catalogue: Catalogue, floor_flux: float) -> list[pl.DataFrame]:
    """The flares from the floor up: those in covered time, and those in time that may have more."""
    peaks = epoch_seconds(catalogue.flares["peak"])
    covered = Spans.covered(catalogue.coverage, LETTER_FLUX["C"]).contain(peaks, peaks)
    between_gaps = pl.col("peak").is_in(pl.concat(catalogue.gaps["start", "end"]).implode())
    inside, strong = between_gaps | pl.Series(covered), pl.col("flux") >= floor_flux
    return [catalogue.flares.filter(side, strong) for side in (inside, ~inside)]


def _measures(flux: np.ndarray, floor_flux: float) -> np.ndarray:
    size = flux / floor_flux
    return np.array([np.ones_like(size), flux >= LETTER_FLUX["M"], np.sqrt(size), size])


def _sun_sums(
    catalogue: Catalogue, cutoff: np.ndarray, decay_hours: Sequence[int], floor_flux: float
) -> tuple[np.ndarray, np.ndarray]:
    oldest = cutoff - HISTORY_DAYS * DAY_SECONDS

    def sums_of(flares: pl.DataFrame) -> np.ndarray:
        peaks = epoch_seconds(flares["peak"])
        wanted = (peaks > oldest.min()) & (peaks <= cutoff.max())
        peaks, decay = peaks[wanted], HOUR_SECONDS * np.array(decay_hours)[:, None, None]
        with np.errstate(divide="ignore"):
            logarithms = np.log(_measures(flares["flux"].to_numpy()[wanted], floor_flux))
        # Running totals of measure × exp(peak / decay), as logarithms, serve every cutoff at once.
        totals = np.logaddexp.accumulate(logarithms + peaks / decay, axis=2)
        totals = np.pad(totals, ((0, 0), (0, 0), (1, 0)), constant_values=-np.inf)
        until, before = (
            np.exp(totals[..., np.searchsorted(peaks, edge, side="right")] - cutoff / decay)
            for edge in (cutoff, oldest)
        )
        return (until - before).swapaxes(1, 2)

    return _filled_in(sums_of, catalogue, cutoff, decay_hours, floor_flux)


def _filled_in(
    sums_of: Callable[[pl.DataFrame], np.ndarray],
    catalogue: Catalogue,
    cutoff: np.ndarray,
    decay_hours: Sequence[int],
    floor_flux: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each measure summed with weights ``exp(-age / decay)``, and each decay's covered share.

    ``sums_of`` gives decays × cutoffs × measures for some flares. Hours that are not covered get
    the rate over the next longer time scale, but never less than the flares listed in them.
    """
    inside, outside = _inside_and_outside(catalogue, floor_flux)
    seen = sums_of(inside)
    least = sums_of(outside) if outside.height else np.zeros(len(decay_hours))
    listed = Spans.covered(catalogue.coverage, LETTER_FLUX["C"])
    # Until a gap could be told, it passed for covered time.
    gaps = coverage.union(
        catalogue.gaps.select("start", "end", pl.col("known_at").dt.epoch("s")).rows()
    )
    spans = [(start, end, np.inf) for start, end in zip(listed.start, listed.end, strict=True)]
    spans += [(start.timestamp(), end.timestamp(), known_at) for start, end, known_at in gaps]
    sums = np.empty((len(cutoff), len(decay_hours), len(_MEASURES)))
    covered = np.empty((len(cutoff), len(decay_hours)))
    rate = None
    for index, hours in reversed(list(enumerate(decay_hours))):
        found = seen[index]
        share = covered[:, index] = _covered_share(spans, cutoff, hours)
        if rate is None:
            rate = found / (hours * np.maximum(share, 1e-9)[:, None])
        sums[:, index] = found + np.maximum((1 - share[:, None]) * hours * rate, least[index])
        rate = sums[:, index] / hours
    return sums.reshape(len(cutoff), len(decay_hours) * len(_MEASURES)), covered


def _covered_share(
    spans: Sequence[tuple[float, float, float]], cutoff: np.ndarray, decay_hours: int
) -> np.ndarray:
    """Each span is a start, an end, and the cutoff from which it no longer counts as covered."""
    span, decay = HISTORY_DAYS * DAY_SECONDS, decay_hours * HOUR_SECONDS
    times, of_row = np.unique(cutoff, return_inverse=True)
    share = np.zeros(len(times))
    for start, end, until in spans:
        if not len(times) or start >= times[-1] or end <= times[0] - span:
            continue
        oldest, newest = (np.clip(times - edge, 0, span) for edge in (start, end))
        share += (np.exp(-newest / decay) - np.exp(-oldest / decay)) * (times < until)
    return np.minimum(share / (1 - np.exp(-span / decay)), 1)[of_row]


def _attribution_is_sound(catalogue: Catalogue, cutoff: np.ndarray) -> np.ndarray:
    """The labels' monthly rule, over the 30 days before each cutoff so as not to look ahead.

    It must also hold for the newest flares alone, which carry most of a history's weight.
    """
    flares = catalogue.flares.filter(pl.col("flux") >= LETTER_FLUX["C"])
    attributed = np.append(0, np.cumsum(flares.select(ATTRIBUTED).to_series().to_numpy()))
    first, last = (
        np.searchsorted(epoch_seconds(flares["peak"]), edge, side="right")
        for edge in (cutoff - 30 * DAY_SECONDS, cutoff)
    )
    since = np.stack([first, np.maximum(last - ATTRIBUTION_MIN_FLARES, first)])
    enough = attributed[last] - attributed[since] >= ATTRIBUTION_MIN_SHARE * (last - since)
    return enough.all(axis=0) | (last - first < ATTRIBUTION_MIN_FLARES)
