"""Making a lost month of source accounts again from the flares that were merged from it."""

from collections import defaultdict
from dataclasses import fields
from datetime import datetime
from typing import Any

import polars as pl

from flarepipe import times
from flarepipe.errors import DamagedFileError
from flarepipe.flares import days
from flarepipe.flares.days import SourceDay
from flarepipe.flares.rows import Rank, Row
from flarepipe.store import Store

RESTORED = "restored"


def restore_lost_months(store: Store, ledger: dict[str, Any]) -> None:
    """Write a source file for each merged month that has none. The caller holds the lock."""
    for month in store.flares.months().keys() - days.folder(store).months(".json").keys():
        accounts = _flare_accounts(store, month)
        if month in ledger:
            accounts += _coverage_accounts(ledger[month]["coverage"])
        if accounts:
            days.write_month(store, month, accounts)


def not_superseded(accounts: list[SourceDay]) -> list[SourceDay]:
    """Without the restored accounts of days that their source has since given whole again."""
    whole = {
        (a.day, a.source)
        for a in accounts
        if a.origin != RESTORED and a.covered == (a.day, a.day + days.DAY)
    }
    return [a for a in accounts if a.origin != RESTORED or (a.day, a.source) not in whole]


def _flare_accounts(store: Store, month: str) -> list[SourceDay]:
    start, end = times.month_bounds(month)
    by_day: dict[tuple[str, datetime], list[Row]] = defaultdict(list)
    for name in month, times.month_name(end):  # a flare can peak in the next month
        try:
            flares = store.flares.read_frame(f"{name}.parquet")
        except DamagedFileError:
            continue
        if flares is None:
            continue
        flares = flares.filter(pl.col("start").is_between(start, end, "left")).with_columns(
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


def _coverage_accounts(covered: dict[str, list]) -> list[SourceDay]:
    accounts = []
    for first, last, floor_modern in covered["modern"]:
        span = times.as_utc(first), times.as_utc(last)
        floor_reported = max(f for a, b, f in covered["as-reported"] if a < last and first < b)
        for day in times.each_day(*span):
            part = days.within_day(day, span)
            accounts.append(
                SourceDay(RESTORED, day, (), part, floor_reported, floor_modern, origin=first)
            )
    return accounts
