"""The full-disk forecast, from whole-Sun flare history and the regions' forecasts."""

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from flarepipe.model.history import SUN_FEATURES
from flarepipe.network.ordered import OrderedLinear, in_order

# What a disk without active regions is still expected to bring, in C and M flares a day.
_FLOOR = np.array([0.05, 0.005])


def summed_rates(regions: pl.DataFrame, probabilities: np.ndarray, issues: int) -> np.ndarray:
    """Issues × targets: the sum of ``-log(1 - p)`` over regions, each NOAA region counted once.

    ``probabilities`` is regions × horizons × classes. Of the HARPs that share a NOAA number, the
    one most likely to flare stands for it.
    """
    rates = np.nan_to_num(-np.log1p(-probabilities.astype(np.float64).clip(max=1 - 1e-6)))
    shadowed = (
        regions.select("issue", "noaa_ars", rate=pl.Series(rates[:, -1, 1]))
        .with_row_index()
        .explode("noaa_ars", empty_as_null=False)
        .drop_nulls("noaa_ars")
        .sort("rate", "index", descending=True)
        .filter(~pl.struct("issue", "noaa_ars").is_first_distinct())
    )
    rates[shadowed["index"].to_numpy()] = 0
    total = np.zeros((issues, *rates.shape[1:]))
    np.add.at(total, regions["issue"].to_numpy(), rates)
    return total


def disk_features(
    issues: pl.DataFrame, history: np.ndarray, regions: pl.DataFrame, probabilities: np.ndarray
) -> Tensor:
    """Whole-Sun history, then the regions' summed C and M rates; each NaN where unknown.

    All are logarithms of rates, so a Sun four times as active as any in training shifts the
    inputs by 1.4 and the forecast extrapolates as a power law.
    """
    rates = np.log(summed_rates(regions, probabilities, issues.height)[:, -1, :2] + _FLOOR)
    rates[issues["fallback"].is_not_null().to_numpy()] = np.nan
    return torch.from_numpy(np.hstack([history, rates.astype(np.float32)]))


class FullDisk(nn.Module):
    """Three regressions: on both kinds of input, and on either alone for when the other fails."""

    _PARTS = (slice(None), slice(SUN_FEATURES), slice(SUN_FEATURES, None))

    def __init__(self, horizons: int) -> None:
        super().__init__()
        columns = range(SUN_FEATURES + len(_FLOOR))
        self.regressions = [OrderedLinear(len(columns[part]), horizons) for part in self._PARTS]
        self.both, self.history_only, self.regions_only = self.regressions

    def forward(self, features: Tensor) -> Tensor:
        """Probabilities; NaN where neither kind of input is known."""
        both, history, regions = (
            regression(features[:, part])
            for regression, part in zip(self.regressions, self._PARTS, strict=True)
        )
        either = history.where(~history.isnan(), regions)
        return in_order(both.where(~both.isnan(), either)).sigmoid()

    def fit(self, features: Tensor, targets: Tensor) -> None:
        for regression, part in zip(self.regressions, self._PARTS, strict=True):
            regression.fit(features[:, part], targets, penalty=0.03)
