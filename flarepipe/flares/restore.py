"""Making a lost source file again from the flares that were merged from it."""

from collections import defaultdict
from dataclasses import fields
from datetime import datetime
from typing import Any

import polars as pl

from flarepipe import times
from flarepipe.flares import coverage, days
from flarepipe.flares.days import SourceDay
from flarepipe.flares.rows import Rank, Row
from flarepipe.flares.schema import FLUX_COLUMNS, PROVISIONAL
from flarepipe.store import Store
from flarepipe.times import DAY

RESTORED = "restored"


def restore_lost_months(store: Store, ledger: dict[str, Any]) -> None:
    """Write a source file for each merged month that has none. The caller holds the lock."""
    for month in store.flares.months().keys() - days.folder(store).months(".json").keys():
        source_days = _days_with_flares(store, month)
        if month in ledger:
            source_days += _covered_days(ledger[month]["coverage"])
        if source_days:
            days.write_month(store, month, source_days)


def not_superseded(source_days: list[SourceDay]) -> list[SourceDay]:
    """Without the restored version of each day that its source has since given whole again."""
    whole = {
        (d.day, d.source)
        for d in source_days
        if d.origin != RESTORED and d.covered == (d.day, d.day + DAY)
    }
    return [d for d in source_days if d.origin != RESTORED or (d.day, d.source) not in whole]


def _days_with_flares(store: Store, month: str) -> list[SourceDay]:
    start, end = times.month_bounds(month)
    by_day: dict[tuple[str, datetime], list[Row]] = defaultdict(list)
    for name in month, times.month_name(end):  # a flare can peak in the next month
        flares = store.flares.read_frame(f"{name}.parquet", disposable=True)
        if flares is None:
            continue
        flares = flares.filter(
            pl.col("start").is_between(start, end, "left"), ~PROVISIONAL
        ).with_columns(
            peak=pl.when(pl.col("peak_source") != "estimated").then("peak"),
            noaa_ar=pl.when(pl.col("region_source") != "position").then("noaa_ar"),
            rank=max(Rank) + 1,
            revised_at=None,
        )
        for source, *values in flares.select("source", *(f.name for f in fields(Row))).rows():
            row = Row(*values)
            by_day[source, times.floor_day(row.start)].append(row)
    # Each day is due at once, so that the next fetch of it asks the source again.
    return [
        SourceDay(source, day, tuple(rows), recheck_at=day, origin=RESTORED)
        for (source, day), rows in by_day.items()
    ]


def _covered_days(covered: dict[str, list]) -> list[SourceDay]:
    """The ledger's coverage of a month, as days without flares."""
    modern, reported = (coverage.FROM_JSON.validate_python(covered[s]) for s in FLUX_COLUMNS)
    source_days = []
    for first, last, floor_modern in modern:
        floors = max(floor for *_, floor in coverage.clip(reported, first, last)), floor_modern
        origin = first.isoformat()  # a day can have several covered parts
        for day in times.each_day(first, last):
            part = days.within_day(day, (first, last))
            source_days.append(SourceDay(RESTORED, day, (), part, *floors, origin=origin))
    return source_days
