"""The full-disk forecast, from the whole-Sun part and the regions' forecasts."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np
import polars as pl
from torch import nn

from flarepipe.inputs.features import days_until_setting
from flarepipe.inputs.gather import Inputs
from flarepipe.model.card import Design
from flarepipe.model.family import Probabilities
from flarepipe.model.whole_sun import WholeSun
from flarepipe.periods import DAY_AHEAD, Period
from flarepipe.times import DAY

#: The regions' weight in the geometric mean of the two rates, by the day that a period starts in.
_REGIONS_WEIGHT = (0.5, 0.3, 0.15)
#: The share of the whole Sun's rate that comes from regions at the limb or yet to emerge.
_UNSEEN_SHARE = 0.2
#: C, M and X flares on a Sun without regions, for when nothing else is known.
_QUIET_RATES_PER_DAY = np.array([0.05, 0.003, 0.0002])
#: The share of the other regions' rates that the full disk has, at the least, on top of the
#: riskiest one's. Regions err together, so their rates do not add in full.
_LEAST_ADDED_SHARE = 0.5


def region_rates(inputs: Inputs, regions: Probabilities) -> tuple[Probabilities, Probabilities]:
    """Per issue, the sum of the regions' rates ``-log(1 - p)``, and the highest of them.

    A NOAA region counts once. A patch's rate is split evenly among its numbers, and each number
    takes the highest share that it gets, so that the sum never rises when a patch goes.
    """
    rates = np.nan_to_num(-np.log1p(-regions.values.astype(np.float64).clip(max=1 - 1e-6)))
    total, highest = np.zeros((2, inputs.issues.height, *rates.shape[1:]))
    np.maximum.at(highest, inputs.regions["issue"].to_numpy(), rates)
    # Where the records have no numbers, a region known by its flares may be one of the patches.
    doubled = pl.col("harpnum").is_null() & pl.col("noaa_ars").is_null().any().over("issue")
    number = pl.coalesce("noaa_ars", -1 - pl.col("index").cast(pl.Int32))
    shares = (
        inputs.regions.with_row_index()
        .filter(~doubled)
        .select(
            "index", "issue", "noaa_ars", among=pl.col("noaa_ars").list.len().fill_null(1).clip(1)
        )
        .explode("noaa_ars", empty_as_null=True)
        .select("index", "issue", "among", region=pl.struct("issue", number).rank("dense") - 1)
    )
    row, issue, among, region = (column.to_numpy() for column in shares)
    best, issue_of = np.zeros((len(row), *rates.shape[1:])), np.zeros(len(row), int)
    np.maximum.at(best, region, rates[row] / among[:, None, None])
    issue_of[region] = issue
    np.add.at(total, issue_of, best)
    return Probabilities(regions.periods, total), Probabilities(regions.periods, highest)


def rates_over(periods: list[Period], known: Probabilities) -> np.ndarray:
    """The rates over any periods, from probabilities for periods that adjoin or start at 0.

    The rate is taken as even between the ends of the known periods, and to go on as in the last.
    """
    rates = -np.log1p(-known.values.astype(np.float64).clip(max=1 - 1e-6))
    totals = {0: np.zeros_like(rates[:, 0])}
    for index, period in enumerate(known.periods):
        totals[period.end_hours] = totals[period.start_hours] + rates[:, index]

    def total_by(hour: int) -> np.ndarray:
        ends = list(totals)
        after = min(max(bisect_left(ends, hour), 1), len(ends) - 1)
        a, b = ends[after - 1], ends[after]
        return totals[a] + (totals[b] - totals[a]) * (hour - a) / (b - a)

    return np.stack([total_by(p.end_hours) - total_by(p.start_hours) for p in periods], 1)


class FullDisk(nn.Module):
    """The geometric mean of two flare rates: the whole Sun's, and the sum of the regions'.

    Its weights are fixed, since the regions' forecasts of the training period are in-sample and
    a fit would trust them too much. Either rate stands alone where the other is unknown.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.periods = design.periods["full_disk"]
        self.sun = WholeSun(design.sun_features)

    def predict(
        self, inputs: Inputs, regions: Probabilities | None, *, without: tuple[str, ...] = ()
    ) -> Probabilities:
        """NaN where nothing is known. ``without`` leaves out the features that start so."""
        rates = rates_over(self.periods, self.sun.predict(inputs.sun_features, without=without))
        if regions is not None:
            rates = _combined(rates, self.periods, inputs, regions)
        return Probabilities(self.periods, -np.expm1(-rates))

    def with_fallbacks_bounded(self, inputs: Inputs, regions: Probabilities) -> Probabilities:
        """Scale the rows without a window down, where they would lift the disk by themselves.

        They rest on flare history alone, which the whole-Sun part has learned from far more years.
        """
        sun = self.sun.predict(inputs.sun_features, without=("radio_", "swpc_"))
        has_window = inputs.has_window[:, None, None]
        fallbacks = replace(regions, values=np.where(has_window, 0, regions.values))
        least = _least(*(each.values for each in region_rates(inputs, fallbacks)))
        share = np.fmin(rates_over(regions.periods, sun) / np.maximum(least, 1e-12), 1)
        bounded = 1 - (1 - regions.values) ** share[inputs.regions["issue"].to_numpy()]
        return replace(regions, values=np.where(has_window, regions.values, bounded))


def _least(total: np.ndarray, top: np.ndarray) -> np.ndarray:
    return top + _LEAST_ADDED_SHARE * (total - top).clip(0)


def _combined(
    sun: np.ndarray, periods: list[Period], inputs: Inputs, regions: Probabilities
) -> np.ndarray:
    """Issues × periods × classes of rates, from the whole Sun's in that shape."""
    totals, tops = region_rates(inputs, regions)
    days_in_view = days_until_setting(inputs.regions, inputs.region_features)[:, None, None]
    # A window that its family gave no number for adds nothing to the total. That is no quiet Sun.
    unforecast = inputs.has_window & np.isnan(regions.values).any(axis=(1, 2))
    described = inputs.regions_describe_disk & ~inputs.issues["flares_elsewhere"].to_numpy()
    described[inputs.regions["issue"].to_numpy()[unforecast]] = False
    rates = []
    for period, rate in zip(periods, sun.swapaxes(0, 1), strict=True):
        own = period if period in regions.periods else DAY_AHEAD
        total, top = (each.values[:, each.periods.index(own)] for each in (totals, tops))
        alone = (total + _QUIET_RATES_PER_DAY * own.end_hours / 24) / (1 - _UNSEEN_SHARE)
        if own != period:  # a later day takes each region's day ahead, until it sets
            in_view = (days_in_view - period.start / DAY).clip(0, 1)
            staying = replace(regions, values=1 - (1 - regions.values) ** in_view)
            total = region_rates(inputs, staying)[0].values[:, regions.periods.index(own)]
        weight = _REGIONS_WEIGHT[period.start_hours // 24]
        mean = rate ** (1 - weight) * (total + _UNSEEN_SHARE * rate) ** weight
        rate = np.where(described[:, None], np.where(np.isnan(rate), alone, mean), rate)
        rates.append(np.maximum(rate, _least(total, top)) if own == period else rate)
    return np.stack(rates, 1)
