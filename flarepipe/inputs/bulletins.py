"""The features that come from SWPC's bulletins: the 10.7 cm radio flux, and SWPC's own forecast."""

from datetime import timedelta

import numpy as np
import polars as pl

from flarepipe.flares.classes import SCALE_CHANGE
from flarepipe.frames import epoch_seconds
from flarepipe.periods import DAYS
from flarepipe.settings import FluxScale
from flarepipe.times import DAY_SECONDS

#: No bulletin older than this affects a forecast.
BULLETIN_DAYS = timedelta(days=30)
#: One bulletin may be missed.
_USABLE_FOR = timedelta(hours=49)
#: Just under the flux of a spotless Sun. What lies above it grows with the active regions.
_QUIET_SFU = 62
#: SWPC gives 1% for whatever is less.
_LEAST_PROBABILITY, _MOST_PROBABILITY = 0.01, 0.99
#: How many times more flares reach a class on the modern scale than did on the old one.
_MODERN_RATE_FACTOR = 1.45


def radio_flux(bulletins: pl.DataFrame, issue_times: pl.Series) -> pl.DataFrame:
    """The logarithm of the newest flux above the quiet Sun's, and how it has changed."""
    level = pl.col("radio_flux")
    levels = bulletins.drop_nulls("radio_flux").select("issued", (level - _QUIET_SFU).clip(2).log())

    def earlier(days: int) -> pl.Series:
        found = _newest(levels, levels["issued"] - timedelta(days=days))
        return found["radio_flux"]

    features = levels.select(
        "issued",
        radio_level=level,
        radio_change_24h=(level - earlier(1)).fill_null(0),
        radio_change_72h=(level - earlier(3)).fill_null(0),
        radio_over_rotation=level - level.rolling_mean_by("issued", "27d"),
    )
    return _as_features(_newest(features, issue_times).select("^radio_.*$"))


def swpc_forecast(
    bulletins: pl.DataFrame, issue_times: pl.Series, scale: FluxScale
) -> pl.DataFrame:
    """The log odds of M and X flares that SWPC's newest forecast gives to each of our days.

    Our days are SWPC's only at 00:00. Otherwise each overlaps two of SWPC's, whose third day
    stands in for any later one.
    """
    names = [f"p_{letter}_day{day}" for letter in "mx" for day in (1, 2, 3)]
    newest = _newest(bulletins.drop_nulls(names), issue_times)
    first_day = epoch_seconds(newest["issued"].fill_null(issue_times).dt.truncate("1d"))
    days_in = (epoch_seconds(issue_times) - first_day) / DAY_SECONDS - 1
    probabilities = newest.select(names).to_numpy().clip(_LEAST_PROBABILITY, _MOST_PROBABILITY)
    rates = -np.log1p(-probabilities).reshape(-1, 2, 3)
    if scale == "modern":
        rates[(issue_times < SCALE_CHANGE).to_numpy()] *= _MODERN_RATE_FACTOR
    features = {}
    for index in range(len(DAYS)):
        shares = (1 - np.abs((days_in + index).clip(0, 2)[:, None] - np.arange(3))).clip(0)
        for letter, rate in zip("mx", np.einsum("icd,id->ci", rates, shares), strict=True):
            features[f"swpc_{letter}_day{index + 1}"] = np.log(np.expm1(rate))
    return _as_features(pl.DataFrame(features))


def _newest(bulletins: pl.DataFrame, times: pl.Series) -> pl.DataFrame:
    """For each of the ascending times, the newest usable bulletin's row, or nulls."""
    return times.to_frame("time").join_asof(
        bulletins, left_on="time", right_on="issued", tolerance=_USABLE_FOR, check_sortedness=False
    )


def _as_features(values: pl.DataFrame) -> pl.DataFrame:
    return values.cast(pl.Float32).fill_null(np.nan)
