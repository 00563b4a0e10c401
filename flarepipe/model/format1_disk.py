"""The full disk of the models of store format 1, which have no whole-Sun part of their own."""

from dataclasses import replace

import numpy as np
import polars as pl
import torch
from torch import nn

from flarepipe.inputs.features import as_matrix
from flarepipe.inputs.gather import Inputs
from flarepipe.model.card import Design
from flarepipe.model.disk import region_rates
from flarepipe.model.family import Probabilities
from flarepipe.network.ordered import OrderedLinear, class_probabilities

# What a disk without active regions is still expected to bring, in C and M flares a day.
_FLOOR = np.array([0.1, 0.01])


class Format1Disk(nn.Module):
    """The mean logit of two regressions: on whole-Sun history, and on the regions' summed rates."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.periods, self.names = design.periods["full_disk"], design.sun_features
        self.from_history = OrderedLinear(len(self.names), len(self.periods))
        self.from_regions = OrderedLinear(len(_FLOOR), len(self.periods))

    def predict(
        self, inputs: Inputs, regions: Probabilities | None, *, without: tuple[str, ...] = ()
    ) -> Probabilities:
        """As ``FullDisk.predict``. They read no bulletin, so ``without`` changes nothing."""
        logits = self.from_history(torch.from_numpy(as_matrix(inputs.sun_features, self.names)))
        if regions is None:
            return Probabilities(self.periods, class_probabilities(logits).numpy())
        total, _ = region_rates(inputs, _riskiest_per_number(inputs, regions))
        _, highest = region_rates(inputs, regions)
        rates = np.log(np.column_stack([total.headline("c"), total.headline("m")]) + _FLOOR)
        rates[~inputs.regions_describe_disk] = np.nan
        both = torch.stack([logits, self.from_regions(torch.from_numpy(rates).float())])
        found = class_probabilities(both.nanmean(0)).numpy()
        return Probabilities(self.periods, np.maximum(found, -np.expm1(-highest.values)))


def _riskiest_per_number(inputs: Inputs, regions: Probabilities) -> Probabilities:
    """With 0 for each patch that shares a NOAA number with a riskier one."""
    risk = pl.Series(regions.headline("m")).fill_nan(0)
    repeated = (
        inputs.regions.select("issue", "noaa_ars", risk=risk)
        .with_row_index()
        .explode("noaa_ars", empty_as_null=False)
        .drop_nulls("noaa_ars")
        .sort("risk", "index", descending=True)
        .filter(~pl.struct("issue", "noaa_ars").is_first_distinct())
    )
    values = regions.values.copy()
    values[repeated["index"].to_numpy()] = 0
    return replace(regions, values=values)
