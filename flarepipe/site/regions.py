"""The regions of a forecast as the page lists them: ranked, with their past and SWPC's figures."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from flarepipe.forecast.archive import read_forecasts
from flarepipe.inputs.patches import LISTED_FOR
from flarepipe.periods import headline, periods_of
from flarepipe.store import Store
from flarepipe.swpc.regions import read_swpc_regions
from flarepipe.verification.record import once_per_issue

PAST_DAYS = 7
Row = dict[str, Any]


@dataclass(frozen=True)
class Region:
    #: One row per period, and that of the day ahead.
    horizons: list[Row]
    row: Row
    #: The day-ahead row in each earlier issue that had this region.
    past: list[Row]
    #: SWPC's probabilities for each of its numbers.
    swpc: list[Row]

    @property
    def numbers(self) -> list[int]:
        return self.row["noaa_ars"] or []

    @property
    def name(self) -> str:
        return ", ".join(map(str, self.numbers)) or f"HARP {self.row['harpnum']}"

    @property
    def placed(self) -> bool:
        return self.row["latitude"] is not None and self.row["longitude"] is not None


def earlier_issues(store: Store, forecast: pl.DataFrame) -> pl.DataFrame:
    """The last week's comparable forecasts. A live one is compared with live ones only."""
    time, scale, synthetic, mode = forecast.select(
        "issue_time", "flux_scale", "synthetic", "mode"
    ).row(0)
    rows = read_forecasts(store, time - timedelta(days=PAST_DAYS), time)
    rows = rows.filter(flux_scale=scale, synthetic=synthetic)
    return once_per_issue(rows.filter(mode="live") if mode == "live" else rows)


def rank_regions(store: Store, forecast: pl.DataFrame, earlier: pl.DataFrame) -> list[Region]:
    """By falling probability of an M flare in the day ahead, the unknown last."""
    official = _swpc_probabilities(store, forecast["issue_time"][0])
    hours = headline(periods_of(forecast)).end_hours
    earlier = earlier.filter(scope="region", horizon_hours=hours)
    rows = forecast.filter(scope="region").sort("horizon_hours", maintain_order=True)
    regions = []
    for part in rows.partition_by("harpnum", "noaa_ars"):
        row = part.filter(horizon_hours=hours).row(0, named=True)
        numbers = row["noaa_ars"] or []
        swpc = official.filter(pl.col("noaa_ar").is_in(numbers))
        regions.append(Region(part.to_dicts(), row, _past(earlier, row, numbers), swpc.to_dicts()))
    return sorted(regions, key=lambda r: 1 if r.row["p_m"] is None else -r.row["p_m"])


def _past(earlier: pl.DataFrame, row: Row, numbers: list[int]) -> list[Row]:
    """The same patch where an issue had it, and else the likeliest one with the same number."""
    patch = pl.lit(row["harpnum"], pl.Int32), pl.lit(row["series"], pl.String)
    same_patch = ((pl.col("harpnum") == patch[0]) & (pl.col("series") == patch[1])).fill_null(False)
    same_number = pl.col("noaa_ars").list.eval(pl.element().is_in(numbers)).list.any()
    found = earlier.filter(same_patch | same_number).sort("issue_time", same_patch, "p_m")
    return found.unique("issue_time", keep="last", maintain_order=True).to_dicts()


def _swpc_probabilities(store: Store, time: datetime) -> pl.DataFrame:
    """SWPC's newest list with probabilities: of a day that had ended, or fetched by then."""
    listed = read_swpc_regions(store, time - LISTED_FOR, time, faults=[]).drop_nulls("p_m")
    listed = listed.filter(pl.min_horizontal("fetched_at", "position_time") <= time)
    return listed.filter(pl.col("observed_date") == pl.col("observed_date").max())
