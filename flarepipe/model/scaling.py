"""Scaling of the magnetic parameters, fitted on training windows only."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

_LOGARITHMIC = "R_VALUE"  # JSOC stores it as a logarithm already
_CACHED_WINDOWS = 1024


class Scaling(BaseModel):
    """``(asinh(x / unit) - mean) / deviation``, or the same without the asinh."""

    parameters: list[str]
    signed_log: bool
    #: A third of the median magnitude. Dividing by it first keeps squares of 1e24 finite.
    unit: list[float]
    mean: list[float]
    deviation: list[float]
    #: Between the scaled parameters; used to estimate a missing one from the others.
    correlation: list[list[float]]

    @classmethod
    def fit(cls, sample: np.ndarray, parameters: Sequence[str], *, signed_log: bool) -> Self:
        """Fit on ``records × parameters``."""
        values = sample.astype(np.float64)
        median = np.median(np.abs(values), axis=0)
        unit = np.where((median > 0) & (np.array(parameters) != _LOGARITHMIC), median / 3, 1.0)
        _compress(values, parameters, unit.tolist(), signed_log=signed_log)
        deviation = np.where(values.std(axis=0) > 1e-12, values.std(axis=0), 1.0)
        scaled = (values - values.mean(axis=0)) / deviation
        return cls(
            parameters=list(parameters),
            signed_log=signed_log,
            unit=unit.tolist(),
            mean=values.mean(axis=0).tolist(),
            deviation=deviation.tolist(),
            correlation=(scaled.T @ scaled / len(scaled)).round(6).tolist(),
        )

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Scale ``windows × parameters × steps`` in place, and estimate missing series."""
        mean, deviation = (np.array(v, np.float32)[:, None] for v in (self.mean, self.deviation))
        for start in range(0, len(values), _CACHED_WINDOWS):
            part = values[start : start + _CACHED_WINDOWS]
            _compress(part, self.parameters, self.unit, signed_log=self.signed_log)
            part -= mean
            part /= deviation
        self._estimate_missing(values)
        return values

    def _estimate_missing(self, scaled: np.ndarray) -> None:
        """Replace each missing series by its linear regression on the window's other series."""
        missing = np.isnan(scaled[:, :, -1])
        correlation = np.array(self.correlation) + 1e-3 * np.eye(len(self.parameters))
        for lacking in np.unique(missing[missing.any(axis=1)], axis=0):
            rows = np.flatnonzero((missing == lacking).all(axis=1))
            given = correlation[~lacking]
            weights = np.linalg.solve(given[:, ~lacking], given[:, lacking])
            scaled[np.ix_(rows, lacking)] = weights.T @ scaled[np.ix_(rows, ~lacking)]


def _compress(
    values: np.ndarray, parameters: Sequence[str], units: Sequence[float], *, signed_log: bool
) -> None:
    for index, (name, unit) in enumerate(zip(parameters, units, strict=True)):
        series = values[:, index]
        series /= unit
        if signed_log and name != _LOGARITHMIC:
            # numpy's own arcsinh takes five times as long.
            size = np.abs(series).clip(max=1e18)
            np.copysign(np.log(size + np.sqrt(size * size + 1)), series, out=series)
