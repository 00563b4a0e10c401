"""SWPC's own forecasts, set beside the rows of ours that cover the same UTC day."""

from datetime import datetime

import polars as pl

from flarepipe.flares.classes import SCALE_CHANGE
from flarepipe.forecast.schema import PROBABILITIES
from flarepipe.frames import UTC_TIME, attach
from flarepipe.store import Store
from flarepipe.swpc.bulletins import ISSUE_TIME, read_bulletins
from flarepipe.swpc.regions import read_swpc_regions
from flarepipe.swpc.screen import FORECAST_DAYS
from flarepipe.times import DAY

SWPC_COLUMNS = [f"swpc_{name}" for name in PROBABILITIES]
#: Rows whose classes mean other fluxes than SWPC's forecast for that day did.
OTHER_SCALE = (pl.col("flux_scale") == "modern") & (pl.col("issue_time") < SCALE_CHANGE)

_PERIOD = ["issue_time", "valid_start", "valid_end"]


def add_swpc(
    store: Store, rows: pl.DataFrame, bulletins: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Forecast rows with ``swpc_p_c``, ``swpc_p_m`` and ``swpc_p_x``, in the same order.

    Rows issued at 00:00 get what SWPC had issued at 22:00 for the same UTC day: the full disk on
    days 1 to 3, and regions on day 1. All others get null, as do rows of ``OTHER_SCALE``.
    ``bulletins`` take the place of the stored ones.
    """
    rows = rows.drop(SWPC_COLUMNS, strict=False)
    asked = rows.with_row_index().filter(~OTHER_SCALE)
    found = [pl.DataFrame(schema={"index": pl.UInt32, **dict.fromkeys(SWPC_COLUMNS, pl.Float64)})]
    if asked.height:
        first, last = asked.select(pl.min("issue_time"), last=pl.max("issue_time")).row(0)
        if bulletins is None:
            bulletins = read_bulletins(store, first - DAY, last)
        found += [
            asked.filter(scope="full_disk").join(_by_day(bulletins), on=_PERIOD),
            _for_patches(store, asked.filter(scope="region"), first - DAY, last),
        ]
    return attach(rows, pl.concat(part.select("index", *SWPC_COLUMNS) for part in found))


def _by_day(bulletins: pl.DataFrame) -> pl.DataFrame:
    """A row for each day that a bulletin forecasts, with the midnight after it as issue time."""
    midnight = pl.col("issued") + (DAY - ISSUE_TIME)
    return pl.concat(
        bulletins.select(
            **_period(midnight, day),
            **{f"swpc_{name}": f"{name}_day{day}" for name in PROBABILITIES},
        )
        for day in FORECAST_DAYS
    )


def _for_patches(
    store: Store, patches: pl.DataFrame, start: datetime, end: datetime
) -> pl.DataFrame:
    """The chance that any of a patch's numbered regions flares, taking them as independent."""
    # The probabilities in the row of one day are for the next.
    regions = read_swpc_regions(store, start, end, faults=[]).select(
        *PROBABILITIES, noaa_ars="noaa_ar", **_period(pl.col("observed_date") + DAY, 1)
    )
    numbers = patches.select("index", *_PERIOD, pl.col("noaa_ars").list.unique())
    matched = numbers.explode("noaa_ars", empty_as_null=False).join(
        regions, on=[*_PERIOD, "noaa_ars"]
    )
    return matched.group_by("index").agg(
        pl.when(pl.col(name).count() > 0)
        .then((1 - (1 - pl.col(name)).product()).round(6))
        .alias(f"swpc_{name}")
        for name in PROBABILITIES
    )


def _period(midnight: pl.Expr, day: int) -> dict[str, pl.Expr]:
    bounds = midnight, midnight + (day - 1) * DAY, midnight + day * DAY
    return {name: time.cast(UTC_TIME) for name, time in zip(_PERIOD, bounds, strict=True)}
