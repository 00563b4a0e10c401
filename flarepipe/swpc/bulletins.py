"""SWPC's daily bulletins in the store: its full-disk forecasts and the 10.7 cm radio flux.

Values are stored as SWPC gave them, and screened when they are read.
"""

from datetime import datetime, timedelta

import polars as pl

from flarepipe import times
from flarepipe.errors import DamagedFileError, noting_failure
from flarepipe.frames import UTC_TIME, conform
from flarepipe.store import MonthlyTable, Store
from flarepipe.swpc import screen

#: The time of day, in UTC, at which a bulletin is issued.
ISSUE_TIME = timedelta(hours=22)
SCHEMA = pl.Schema({"issued": UTC_TIME, **dict.fromkeys(screen.VALUES, pl.Float64())})


def read_bulletins(store: Store, start: datetime, end: datetime) -> pl.DataFrame:
    """A row for each bulletin with ``start <= issued < end``, in order.

    ``radio_flux`` is that of the issue day, in sfu. ``p_c_day1`` to ``p_x_day3`` are fractions,
    and day 1 is the next UTC day. What SWPC did not give, or the screen rejects, is null.
    A damaged month is left out.
    """
    stored = read_unscreened(store, start - screen.LOOKS_BACK, end)
    return screen.screened(stored).filter(pl.col("issued") >= start)


def read_unscreened(
    store: Store, start: datetime, end: datetime, *, faults: list[str] | None = None
) -> pl.DataFrame:
    """The same rows as they are stored. Why a month is left out is added to ``faults``."""
    months = [SCHEMA.to_frame()]
    for month in sorted(store.swpc_forecasts.months().keys() & times.months_between(start, end)):
        with noting_failure([] if faults is None else faults, DamagedFileError):
            months.append(_table(store).read_month(month))
    return pl.concat(months).filter(pl.col("issued").is_between(start, end, closed="left"))


def write_bulletins(store: Store, bulletins: pl.DataFrame, *, replace: bool) -> int:
    """Store the bulletins whose issue time has come. Returns how many are new or changed.

    A stored value gives way only if ``replace`` is set, or if it is impossible.
    """
    due = merge([bulletins]).filter(pl.col("issued") <= times.now())
    table, changed = _table(store), list[tuple]()

    def combine(stored: pl.DataFrame, arriving: pl.DataFrame) -> pl.DataFrame:
        kept = merge([stored, arriving] if replace else [arriving, stored])
        changed.extend(set(kept.rows()) - set(stored.rows()))
        return kept

    if due.height:
        with store.lock("swpc-forecasts"):
            # Newest first, so that a damaged older month does not keep out today's bulletin.
            for _, rows in sorted(due.group_by(pl.col("issued").dt.truncate("1mo")), reverse=True):
                table.merge(rows, combine)
    return len(changed)


def merge(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """One row for each issue time. Of several values the last wins, unless it is impossible."""
    rows = pl.concat([SCHEMA.to_frame(), *(conform(part, SCHEMA) for part in parts if part.height)])
    ranked = pl.concat([rows, screen.possible(rows)])
    return ranked.group_by("issued").agg(pl.all().drop_nulls().last()).sort("issued")


def last_issue(time: datetime) -> datetime:
    """The issue time of the newest bulletin that can exist at this time."""
    return times.floor_day(time - ISSUE_TIME) + ISSUE_TIME


def _table(store: Store) -> MonthlyTable:
    return MonthlyTable(store.swpc_forecasts, SCHEMA, "issued")
