"""The full-disk forecast, from whole-Sun flare history and the regions' forecasts."""

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from flarepipe.forecast.inputs import Inputs
from flarepipe.forecast.schema import Status
from flarepipe.model.history import SUN_FEATURES
from flarepipe.network.ordered import OrderedLinear, class_probabilities

# What a disk without active regions is still expected to bring, in C and M flares a day.
_FLOOR = np.array([0.1, 0.01])


def summed_rates(inputs: Inputs, probabilities: np.ndarray) -> np.ndarray:
    """Issues × targets: the sum of ``-log(1 - p)`` over regions, each NOAA region counted once.

    ``probabilities`` is regions × horizons × classes. Of the HARPs that share a NOAA number, the
    one most likely to flare stands for it.
    """
    rates = np.nan_to_num(-np.log1p(-probabilities.astype(np.float64).clip(max=1 - 1e-6)))
    shadowed = (
        inputs.regions.select("issue", "noaa_ars", rate=pl.Series(rates[:, -1, 1]))
        .with_row_index()
        .explode("noaa_ars", empty_as_null=False)
        .drop_nulls("noaa_ars")
        .sort("rate", "index", descending=True)
        .filter(~pl.struct("issue", "noaa_ars").is_first_distinct())
    )
    rates[shadowed["index"].to_numpy()] = 0
    # Where the records have no numbers, a region known by its flares may be one of the patches.
    doubled = pl.col("harpnum").is_null() & pl.col("noaa_ars").is_null().any().over("issue")
    rates[inputs.regions.select(doubled).to_series().to_numpy()] = 0
    total = np.zeros((inputs.issues.height, *rates.shape[1:]))
    np.add.at(total, inputs.regions["issue"].to_numpy(), rates)
    return total


def riskiest_region(inputs: Inputs, probabilities: np.ndarray) -> Tensor:
    highest = np.zeros((inputs.issues.height, *probabilities.shape[1:]), np.float32)
    np.fmax.at(highest, inputs.regions["issue"].to_numpy(), probabilities)
    return torch.from_numpy(highest)


def disk_features(inputs: Inputs, probabilities: np.ndarray) -> Tensor:
    """Whole-Sun history, then the regions' summed C and M rates; each NaN where unknown.

    All are logarithms of rates, so a Sun four times as active as any in training shifts the
    inputs by 1.4 and the odds extrapolate as a power law.
    """
    rates = np.log(summed_rates(inputs, probabilities)[:, -1, :2] + _FLOOR)
    # A Sun without regions is described as well as any: its regions' rates are zero.
    unknown = (inputs.issues["fallback"] != Status.NO_REGIONS.value).fill_null(False)
    rates[unknown.to_numpy()] = np.nan
    return torch.from_numpy(np.hstack([inputs.sun_history, rates.astype(np.float32)]))


class FullDisk(nn.Module):
    """The mean logit of two regressions, one on history and one on the regions.

    The weights are fixed because the regions' forecasts are in-sample when this is fitted, and
    a fit would trust them too much. Either regression stands alone when the other has no input.
    """

    def __init__(self, horizons: int) -> None:
        super().__init__()
        self.from_history = OrderedLinear(SUN_FEATURES, horizons)
        self.from_regions = OrderedLinear(len(_FLOOR), horizons)

    def forward(self, features: Tensor, riskiest: Tensor) -> Tensor:
        """Probabilities, never below any one region's. NaN where nothing is known."""
        history, regions = features.tensor_split([SUN_FEATURES], dim=1)
        logits = torch.stack([self.from_history(history), self.from_regions(regions)]).nanmean(0)
        return class_probabilities(logits).maximum(riskiest)

    def fit(self, features: Tensor, targets: Tensor) -> None:
        history, regions = features.tensor_split([SUN_FEATURES], dim=1)
        self.from_history.fit(history, targets, penalty=0.1, stiffness=1)
        self.from_regions.fit(regions, targets, penalty=0.015, stiffness=1)
