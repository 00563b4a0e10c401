"""The full-disk forecast, from whole-Sun flare history and the regions' forecasts."""

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from flarepipe.inputs.features import as_matrix
from flarepipe.inputs.gather import Inputs
from flarepipe.inputs.status import Status
from flarepipe.model.card import Design
from flarepipe.model.family import Probabilities
from flarepipe.network.ordered import OrderedLinear, class_probabilities

# What a disk without active regions is still expected to bring, in C and M flares a day.
_FLOOR = np.array([0.1, 0.01])


def summed_rates(inputs: Inputs, regions: Probabilities) -> Probabilities:
    """Per issue, the sum of ``-log(1 - p)`` over regions, each NOAA region counted once.

    Of the HARPs that share a NOAA number, the one most likely to flare stands for it.
    """
    rates = np.nan_to_num(-np.log1p(-regions.values.astype(np.float64).clip(max=1 - 1e-6)))
    shadowed = (
        inputs.regions.select(
            "issue", "noaa_ars", rate=pl.Series(regions.headline("m")).fill_nan(0)
        )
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
    return Probabilities(regions.periods, total)


class FullDisk(nn.Module):
    """The mean logit of two regressions, one on history and one on the regions.

    The weights are fixed because the regions' forecasts are in-sample when this is fitted, and
    a fit would trust them too much. Either regression stands alone when the other has no input.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.periods, self.names = design.periods["full_disk"], design.sun_features
        self.from_history = OrderedLinear(len(self.names), len(self.periods))
        self.from_regions = OrderedLinear(len(_FLOOR), len(self.periods))

    def features(self, inputs: Inputs, regions: Probabilities) -> tuple[Tensor, Tensor]:
        """Whole-Sun history, and the regions' summed C and M rates; each NaN where unknown.

        All are logarithms of rates, so a Sun four times as active as any in training shifts the
        inputs by 1.4 and the odds extrapolate as a power law.
        """
        total = summed_rates(inputs, regions)
        rates = np.log(np.column_stack([total.headline("c"), total.headline("m")]) + _FLOOR)
        # A Sun without regions is described as well as any: its regions' rates are zero.
        unknown = (inputs.issues["fallback"] != Status.NO_REGIONS.value).fill_null(False)
        rates[unknown.to_numpy()] = np.nan
        history = as_matrix(inputs.sun_features, self.names)
        return torch.from_numpy(history), torch.from_numpy(rates.astype(np.float32))

    def fit(self, history: Tensor, rates: Tensor, targets: Tensor) -> None:
        self.from_history.fit(history, targets, penalty=0.1, stiffness=1)
        self.from_regions.fit(rates, targets, penalty=0.015, stiffness=1)

    def predict(self, inputs: Inputs, regions: Probabilities) -> Probabilities:
        """Never below any one region's. NaN where nothing is known."""
        history, rates = self.features(inputs, regions)
        logits = torch.stack([self.from_history(history), self.from_regions(rates)]).nanmean(0)
        highest = np.zeros((inputs.issues.height, *regions.values.shape[1:]), np.float32)
        np.fmax.at(highest, inputs.regions["issue"].to_numpy(), regions.values)
        return Probabilities(self.periods, np.maximum(class_probabilities(logits).numpy(), highest))

    def predict_from_history(self, inputs: Inputs) -> Probabilities:
        history = torch.from_numpy(as_matrix(inputs.sun_features, self.names))
        return Probabilities(self.periods, class_probabilities(self.from_history(history)).numpy())
