"""SWPC's forecasts as they stood at an issue time, for the page to set beside ours."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from flarepipe import times
from flarepipe.inputs.patches import LISTED_FOR
from flarepipe.store import Store
from flarepipe.swpc.bulletins import read_bulletins
from flarepipe.swpc.regions import read_swpc_regions
from flarepipe.swpc.screen import FORECAST_DAYS
from flarepipe.times import DAY, SECOND


@dataclass(frozen=True)
class OfficialDay:
    """SWPC's full-disk forecast for one UTC day."""

    issued: datetime
    start: datetime
    #: By class (``c``, ``m``, ``x``); None where SWPC gave none.
    chances: dict[str, float | None]

    def covers(self, row: dict[str, Any]) -> bool:
        """Whether a forecast row has exactly this period."""
        return (row["valid_start"], row["valid_end"]) == (self.start, self.start + DAY)


def official_days(store: Store, time: datetime) -> list[OfficialDay]:
    """The days of SWPC's newest forecast that had not ended by then."""
    bulletins = read_bulletins(store, time - len(FORECAST_DAYS) * DAY, time + SECOND)
    days = [
        OfficialDay(
            row["issued"],
            times.floor_day(row["issued"]) + day * DAY,
            {letter: row[f"p_{letter}_day{day}"] for letter in "cmx"},
        )
        for row in bulletins.drop_nulls("p_m_day1").tail(1).to_dicts()
        for day in FORECAST_DAYS
    ]
    return [day for day in days if day.start + DAY > time]


def official_regions(store: Store, time: datetime) -> pl.DataFrame:
    """SWPC's list of the last day that had ended: it has a whole day's flares, and today's chances.

    Without one, it is the list of a day in progress, if that had been fetched by then.
    """
    listed = read_swpc_regions(store, time - LISTED_FOR, time, faults=[])
    listed = listed.filter(pl.min_horizontal("fetched_at", "position_time") <= time)
    day = pl.col("observed_date")
    best = listed.drop_nulls("p_m").sort(pl.col("position_time") <= time, day).tail(1)
    return listed.join(best, on="observed_date", how="semi", maintain_order="left")
