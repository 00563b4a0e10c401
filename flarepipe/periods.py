"""The periods that a forecast covers."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import polars as pl


@dataclass(frozen=True, order=True)
class Period:
    """In hours from the issue time. Its end is a forecast's ``horizon_hours``."""

    start_hours: int
    end_hours: int

    @property
    def name(self) -> str:
        return f"Day {self.end_hours // 24}" if self.start_hours else f"{self.end_hours} h"

    @property
    def start(self) -> timedelta:
        return timedelta(hours=self.start_hours)

    @property
    def end(self) -> timedelta:
        return timedelta(hours=self.end_hours)

    def columns(self) -> dict[str, pl.Expr]:
        """The columns that say so in a row with an ``issue_time``."""
        start, end = (pl.col("issue_time") + offset for offset in (self.start, self.end))
        return {"horizon_hours": pl.lit(self.end_hours), "valid_start": start, "valid_end": end}


DAY_AHEAD = Period(0, 24)
REGION_PERIODS = (Period(0, 6), Period(0, 12), DAY_AHEAD)
#: Days 1, 2 and 3, of 24 hours each, as SWPC gives them.
DAYS = (DAY_AHEAD, Period(24, 48), Period(48, 72))
DISK_PERIODS = (*REGION_PERIODS, *DAYS[1:])


def headline(periods: Iterable[Period]) -> Period:
    """The day ahead or, for a model without it, the longest period that starts at the issue."""
    from_issue = [period for period in periods if not period.start_hours]
    return DAY_AHEAD if DAY_AHEAD in from_issue else max(from_issue)


def periods_of(forecast: pl.DataFrame) -> list[Period]:
    start = (pl.col("valid_start") - pl.col("issue_time")).dt.total_hours()
    return sorted(Period(*row) for row in forecast.select(start, "horizon_hours").unique().rows())


def headline_rows(forecast: pl.DataFrame) -> pl.DataFrame:
    """The rows of one forecast's headline period."""
    return forecast.filter(horizon_hours=headline(periods_of(forecast)).end_hours)


def headline_disk(forecast: pl.DataFrame) -> dict[str, Any]:
    """The full disk's row of that period."""
    return headline_rows(forecast).filter(scope="full_disk").row(0, named=True)
