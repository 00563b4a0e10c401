"""Blanking the values of SWPC's bulletins that cannot be true.

A bulletin is judged by itself and by those of the days before it, never by a later one, so a
hindcast sees what a live run saw.
"""

from datetime import timedelta
from itertools import pairwise

import polars as pl

FORECAST_DAYS = (1, 2, 3)
FORECASTS = tuple(f"p_{letter}_day{day}" for letter in "cmx" for day in FORECAST_DAYS)
VALUES = ("radio_flux", *FORECASTS)
LOOKS_BACK = timedelta(days=10)

#: The quiet Sun gives about 64 sfu, and only a flare lifts a reading over 400.
_FLUX_RANGE_SFU = (55, 450)
#: From 1996 to 2022 the flux changed by more in a day only where a flare raised the reading.
_MAX_DAILY_FACTOR = 1.5
_FACTOR_PER_MISSING_DAY = 1.08
#: A spotless Sun keeps one flux for a week. A Sun above this level does not.
_ACTIVE_SFU = 100
_FROZEN_AFTER_DAYS = 5
#: How far the probability of a stronger class may exceed that of a weaker one.
_MAX_INVERSION = 0.1


def screened(bulletins: pl.DataFrame) -> pl.DataFrame:
    """Bulletins in order of issue, with null for each value that is impossible, wild or frozen."""
    rows = possible(bulletins)
    frozen_flux = (pl.col("radio_flux") >= _ACTIVE_SFU) & _unchanged("radio_flux")
    frozen_feed = frozen_flux & pl.all_horizontal(map(_unchanged, FORECASTS))
    return rows.with_columns(
        _without("radio_flux", frozen_flux | _jumps()),
        *(_without(name, frozen_feed) for name in FORECASTS),
    )


def rejected(bulletins: pl.DataFrame) -> pl.DataFrame:
    """``issued``, ``variable`` and ``value`` of each value that the screen blanks."""
    given, kept = (rows.unpivot(index="issued") for rows in (bulletins, screened(bulletins)))
    return given.filter(kept["value"].is_null()).drop_nulls().sort("issued", maintain_order=True)


def possible(bulletins: pl.DataFrame) -> pl.DataFrame:
    """The rows with null for each value that is wrong whatever the other days say."""
    placeholder = pl.max_horizontal(FORECASTS) == 0
    rows = bulletins.with_columns(
        _without("radio_flux", ~pl.col("radio_flux").is_between(*_FLUX_RANGE_SFU)),
        *(_without(name, placeholder | ~pl.col(name).is_between(0, 1)) for name in FORECASTS),
    )
    blanked = []
    for day in FORECAST_DAYS:
        names = [f"p_{letter}_day{day}" for letter in "cmx"]
        excess = pl.max_horizontal(pl.col(b) - pl.col(a) for a, b in pairwise(names))
        blanked += [_without(name, excess.round(6) > _MAX_INVERSION) for name in names]
    return rows.with_columns(blanked)


def _without(name: str, wrong: pl.Expr) -> pl.Expr:
    return pl.when(wrong).then(None).otherwise(name).alias(name)


def _days_back(count: int) -> pl.Expr:
    """The days since the bulletin that many rows earlier; null if the screen may not see it."""
    age = pl.col("issued").diff(count)
    return pl.when(age <= LOOKS_BACK).then(age.dt.total_days())


def _unchanged(name: str) -> pl.Expr:
    return pl.all_horizontal(
        pl.col(name).eq_missing(pl.col(name).shift(count)) & _days_back(count).is_not_null()
        for count in range(1, _FROZEN_AFTER_DAYS)
    )


def _jumps() -> pl.Expr:
    """Whether the flux is far from each of the last two readings.

    Two, so that one wild reading does not condemn the sound one after it.
    """
    flux, issued = pl.col("radio_flux"), pl.col("issued")

    def previous(value: pl.Expr) -> pl.Expr:
        return pl.when(flux.is_not_null()).then(value).shift().forward_fill()

    missing_days = (issued - previous(issued)).dt.total_days() - 1
    allowed = _MAX_DAILY_FACTOR * _FACTOR_PER_MISSING_DAY**missing_days

    def far_from(reading: pl.Expr, time: pl.Expr) -> pl.Expr:
        near = (flux / reading).is_between(1 / allowed, allowed)
        return pl.when(issued - time <= LOOKS_BACK).then(~near)

    last = previous(flux), previous(issued)
    return far_from(*last) & far_from(*map(previous, last)).fill_null(True)
