"""The regions of a forecast as the page lists them: ranked, with their past and SWPC's figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from flarepipe import geometry
from flarepipe.forecast.explanation import Explanation, RegionExplanation
from flarepipe.forecast.table import position
from flarepipe.periods import headline, periods_of
from flarepipe.times import DAY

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
    #: Latitude and longitude: the forecast's or, where it has none, that of the region's flares.
    place: tuple[float, float] | None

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
    def position(self) -> str | None:
        return self.place and position(*self.place)

    @property
    def why_unplaced(self) -> str:
        if self.row["harpnum"] is None:
            return "there is no magnetic patch, and no region list or flare report gives a position"
        return "neither the magnetic records nor a flare report gives a position"


def rank_regions(
    forecast: pl.DataFrame,
    earlier: pl.DataFrame,
    official: pl.DataFrame,
    explanation: Explanation,
    flares: list[Row],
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
        place = _place(row, [flare for flare in flares if flare["noaa_ar"] in numbers])
        regions.append(Region(horizons, row, _past(earlier, row, numbers), swpc, evidence, place))
    return sorted(regions, key=lambda r: 1 if r.row["p_m"] is None else -r.row["p_m"])


def _place(row: Row, flares: list[Row]) -> tuple[float, float] | None:
    """The row's own, or else the median of where the Sun has turned its flares' positions to."""
    if position(row["latitude"], row["longitude"]):
        return row["latitude"], row["longitude"]
    located = [
        (flare["latitude"], flare["longitude"], (row["issue_time"] - flare["peak"]) / DAY)
        for flare in flares
        if position(flare["latitude"], flare["longitude"])
    ]
    if not located:
        return None
    latitude, longitude, days = np.transpose(located)
    longitude += geometry.rotation_degrees(latitude, days)
    return float(np.median(latitude)), float(np.median(longitude))


def _past(earlier: pl.DataFrame, row: Row, numbers: list[int]) -> list[Row]:
    """The same patch where an issue had it, and else the likeliest one with the same number."""
    patch = pl.lit(row["harpnum"], pl.Int32), pl.lit(row["series"], pl.String)
    same_patch = ((pl.col("harpnum") == patch[0]) & (pl.col("series") == patch[1])).fill_null(False)
    same_number = pl.col("noaa_ars").list.eval(pl.element().is_in(numbers)).list.any()
    found = earlier.filter(same_patch | same_number).sort("issue_time", same_patch, "p_m")
    found = found.unique("issue_time", keep="last", maintain_order=True)
    return found.select("issue_time", "p_m", "status").to_dicts()
