"""The regions of a forecast as the page lists them: ranked, with their past and SWPC's figures."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from flarepipe.forecast.explanation import Explanation, RegionExplanation
from flarepipe.periods import headline, periods_of

Row = dict[str, Any]


@dataclass(frozen=True)
class Region:
    #: One row per period, and that of the day ahead.
    horizons: list[Row]
    row: Row
    #: The day-ahead row in each earlier issue that had this region.
    past: list[Row]
    #: The row of SWPC's region list for each of its numbers.
    swpc: list[Row]
    evidence: RegionExplanation | None

    @property
    def numbers(self) -> list[int]:
        return self.row["noaa_ars"] or []

    @property
    def name(self) -> str:
        return ", ".join(map(str, self.numbers)) or f"HARP {self.row['harpnum']}"

    @property
    def anchor(self) -> str:
        """The id of its details. Two patches can have the same NOAA number."""
        patch = [] if self.row["harpnum"] is None else [f"harp{self.row['harpnum']}"]
        return "-".join(["region", *map(str, self.numbers), *patch])

    @property
    def placed(self) -> bool:
        return self.row["latitude"] is not None and self.row["longitude"] is not None

    @property
    def why_unplaced(self) -> str | None:
        if self.placed:
            return None
        if self.row["harpnum"] is None:
            return "no magnetic patch, and no region list or flare report gives a position"
        return "the magnetic records hold no position"


def rank_regions(
    forecast: pl.DataFrame, earlier: pl.DataFrame, official: pl.DataFrame, explanation: Explanation
) -> list[Region]:
    """By falling probability of an M flare in the day ahead, the unknown last."""
    hours = headline(periods_of(forecast)).end_hours
    earlier = earlier.filter(scope="region", horizon_hours=hours)
    rows = forecast.filter(scope="region").sort("horizon_hours", maintain_order=True)
    listed, regions = official.to_dicts(), []
    for part in rows.partition_by("harpnum", "noaa_ars"):
        horizons = part.to_dicts()
        row = next(row for row in horizons if row["horizon_hours"] == hours)
        numbers = row["noaa_ars"] or []
        swpc = [entry for entry in listed if entry["noaa_ar"] in numbers]
        evidence = explanation.of(row["harpnum"], row["noaa_ars"])
        regions.append(Region(horizons, row, _past(earlier, row, numbers), swpc, evidence))
    return sorted(regions, key=lambda r: 1 if r.row["p_m"] is None else -r.row["p_m"])


def _past(earlier: pl.DataFrame, row: Row, numbers: list[int]) -> list[Row]:
    """The same patch where an issue had it, and else the likeliest one with the same number."""
    patch = pl.lit(row["harpnum"], pl.Int32), pl.lit(row["series"], pl.String)
    same_patch = ((pl.col("harpnum") == patch[0]) & (pl.col("series") == patch[1])).fill_null(False)
    same_number = pl.col("noaa_ars").list.eval(pl.element().is_in(numbers)).list.any()
    found = earlier.filter(same_patch | same_number).sort("issue_time", same_patch, "p_m")
    found = found.unique("issue_time", keep="last", maintain_order=True)
    return found.select("issue_time", "p_m", "status").to_dicts()
