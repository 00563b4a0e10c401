"""Verification scores of probability forecasts, with block-bootstrap intervals.

Every score is computed from sums over blocks of rows. A resample is then a matrix product, where
calling a metrics library once per resample would take minutes; the tests hold the results to
scikit-learn's. Definitions follow Wilks, Statistical Methods in the Atmospheric Sciences.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

#: Forecasts within one disk passage share their regions, so they are resampled together.
BLOCK_DAYS = 14
MIN_BLOCKS = 4
RESAMPLES = 1000
_RESAMPLED_THRESHOLDS = 300
RELIABILITY_EDGES = (0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class Estimate:
    """A score and its 95% interval. None where the sample cannot give one."""

    value: float | None
    low: float | None
    high: float | None

    @property
    def above_zero(self) -> bool:
        """Whether it has an interval, and all of that is above zero."""
        return (self.low or 0) > 0

    @property
    def below_zero(self) -> bool:
        return (self.high or 0) < 0

    def text(self, digits: int = 2) -> str:
        if self.value is None:
            return "-"
        interval = "" if self.low is None else f" [{self.low:.{digits}f}, {self.high:.{digits}f}]"
        return f"{self.value:.{digits + 1}f}{interval}"


class Bootstrap:
    """Resamples whole blocks. Forecasts scored with the same instance are paired."""

    def __init__(self, blocks: np.ndarray) -> None:
        names, self._block = np.unique(blocks, return_inverse=True)
        self._count = count = len(names)
        self._weights = _weights(count)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The sum over the sample itself, then over each resample."""
        return self._weights @ np.bincount(self._block, values, self._count)

    def means(self, values: np.ndarray) -> np.ndarray:
        return _ratio(self.sums(values), self.sums(np.ones(len(values))))

    def binned_sums(self, values: np.ndarray, bins: np.ndarray, count: int) -> np.ndarray:
        """Like ``sums``, with a column for each of ``count`` bins."""
        table = np.bincount(self._block * count + bins, values, self._count * count)
        return self._weights @ table.reshape(self._count, count)


@lru_cache(maxsize=8)
def _weights(blocks: int) -> np.ndarray:
    """How often each block counts: once in the sample itself, then in each resample."""
    draws: np.ndarray = np.empty((0, blocks))
    if blocks >= MIN_BLOCKS:
        draws = np.random.default_rng(0).multinomial(blocks, [1 / blocks] * blocks, RESAMPLES)
    return np.vstack([np.ones(blocks), draws])


def fortnights(rows: pl.DataFrame) -> np.ndarray:
    """A block for each row, by its ``issue_time``."""
    days = rows["issue_time"].dt.epoch("d").to_numpy()
    return (days - days.min()) // BLOCK_DAYS


def estimate(draws: np.ndarray, *, confidence: float = 0.95) -> Estimate:
    """From the sample's own value, followed by its resamples'."""
    if not np.isfinite(draws[0]):
        return Estimate(None, None, None)
    resampled = draws[1:][np.isfinite(draws[1:])]
    if not len(resampled):
        return Estimate(float(draws[0]), None, None)
    # What np.quantile gives, in a fifth of the time: a track record has hundreds of intervals.
    shares = np.linspace(0, 1, len(resampled))
    low, high = np.interp([(1 - confidence) / 2, (1 + confidence) / 2], shares, np.sort(resampled))
    return Estimate(float(draws[0]), float(low), float(high))


def brier_skill(forecast: np.ndarray, observed: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    """``1 - mean((p - y)²) / (r (1 - r))``, where ``r`` is the event rate of the same rows."""
    columns = (forecast - observed) ** 2, observed, np.ones(len(observed))
    return brier_skill_of_sums(*map(bootstrap.sums, columns))


def brier_skill_of_sums(
    squared_error: np.ndarray, events: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    return 1 - _ratio(squared_error * rows, events * (rows - events))


def ranking_scores(
    forecast: np.ndarray, observed: np.ndarray, bootstrap: Bootstrap
) -> tuple[np.ndarray, np.ndarray]:
    """The area under the ROC curve, and average precision.

    The sample's own values are exact. Resamples use at most 300 thresholds, since one for each
    event would take time in proportion to the square of the sample's length.
    """
    # Only the values forecast for events are thresholds that change either score.
    levels = np.unique(-forecast[observed == 1])
    if len(levels) <= _RESAMPLED_THRESHOLDS:
        return _ranking(forecast, observed, levels, bootstrap)
    exact = np.array(_ranking(forecast, observed, levels, Bootstrap(np.zeros(len(observed)))))
    kept = levels[np.linspace(0, len(levels) - 1, _RESAMPLED_THRESHOLDS).round().astype(int)]
    rank = np.searchsorted(kept, -forecast)
    coarse = np.array(_ranking(-rank, observed, np.arange(len(kept)), bootstrap))
    area, precision = exact + (coarse - coarse[:, :1])
    return area, precision


def _ranking(
    forecast: np.ndarray, observed: np.ndarray, levels: np.ndarray, bootstrap: Bootstrap
) -> tuple[np.ndarray, np.ndarray]:
    """``levels`` are the negated forecasts of the events, distinct and in order."""
    count = len(levels) + 1
    at_or_above, above = (np.searchsorted(levels, -forecast, side) for side in ("left", "right"))
    hits = bootstrap.binned_sums(observed, at_or_above, count)
    alarms, alarms_above = (
        bootstrap.binned_sums(1 - observed, bins, count).cumsum(axis=1)
        for bins in (at_or_above, above)
    )
    events, quiet, found = hits.sum(axis=1), alarms[:, -1], hits.cumsum(axis=1)
    outranked = (hits * (alarms + alarms_above)).sum(axis=1) / 2  # a tie counts half
    precision = found / np.maximum(found + alarms, 1)
    return 1 - _ratio(outranked, events * quiet), _ratio((hits * precision).sum(axis=1), events)


def true_skill(yes: np.ndarray, observed: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    """The hit rate minus the false-alarm rate."""
    hits, misses, alarms, quiet = _contingency(yes, observed, bootstrap)
    return _ratio(hits, hits + misses) - _ratio(alarms, alarms + quiet)


def heidke_skill(yes: np.ndarray, observed: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    return _heidke(*_contingency(yes, observed, bootstrap))


def best_heidke_threshold(forecast: np.ndarray, observed: np.ndarray) -> float:
    """The probability, in hundredths, from which on saying yes gives the highest HSS."""
    thresholds = np.arange(1, 100) / 100
    events, quiet = (np.sort(forecast[observed == outcome]) for outcome in (1, 0))
    misses, rejections = np.searchsorted(events, thresholds), np.searchsorted(quiet, thresholds)
    skill = _heidke(len(events) - misses, misses, len(quiet) - rejections, rejections)
    return float(thresholds[np.nanargmax(skill)]) if (skill > 0).any() else 0.5


def reliability(forecast: np.ndarray, observed: np.ndarray, bootstrap: Bootstrap) -> list[dict]:
    """Per occupied probability bin: its rows, mean forecast and observed rate with interval."""
    bins = np.digitize(forecast, RELIABILITY_EDGES)
    return reliability_of_sums(bootstrap, bins, np.ones(len(bins)), observed, forecast)


def reliability_of_sums(bootstrap: Bootstrap, bins: np.ndarray, *sums: np.ndarray) -> list[dict]:
    """The same from groups of rows, each in one bin. ``sums`` are of rows, events and forecasts."""
    count = len(RELIABILITY_EDGES) + 1
    rows, events, total = (bootstrap.binned_sums(values, bins, count) for values in sums)
    table = []
    for index in np.flatnonzero(rows[0]):
        rate = estimate(_ratio(events[:, index], rows[:, index]))
        low, high = _wilson(events[0, index], rows[0, index])
        table.append(
            {
                "rows": int(rows[0, index]),
                "forecast": float(total[0, index] / rows[0, index]),
                "observed": rate.value,
                # Resampling gives a bin without events no width, so it is never let be
                # narrower than the interval of independent rows.
                "low": low if rate.low is None else min(rate.low, low),
                "high": high if rate.high is None else max(rate.high, high),
            }
        )
    return table


def _wilson(events: float, rows: float, z: float = 1.96) -> tuple[float, float]:
    centre = (events + z**2 / 2) / (rows + z**2)
    half = z * np.sqrt(events * (rows - events) / rows + z**2 / 4) / (rows + z**2)
    return float(max(centre - half, 0)), float(min(centre + half, 1))


def _contingency(yes: np.ndarray, observed: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    cell = 2 * (observed == 0) + ~yes
    return bootstrap.binned_sums(np.ones(len(cell)), cell, 4).T


def _heidke(
    hits: np.ndarray, misses: np.ndarray, alarms: np.ndarray, quiet: np.ndarray
) -> np.ndarray:
    """``2 (ad - bc) / ((a + c)(c + d) + (a + b)(b + d))``."""
    chance = (hits + misses) * (misses + quiet) + (hits + alarms) * (alarms + quiet)
    return _ratio(2 * (hits * quiet - alarms * misses), chance)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.nan)
