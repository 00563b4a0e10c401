"""Source days: what one source says about one UTC day. The catalogue is merged from these alone.

A day is the unit of revision: a source's newer version of a day replaces its older one, so a
flare that was withdrawn disappears. Flares and coverage share a file, and cannot get out of step.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import count

import polars as pl
from dateutil.relativedelta import relativedelta
from pydantic import TypeAdapter

from flarepipe import times
from flarepipe.flares.rows import Row, spoils_coverage, to_rows
from flarepipe.store import Folder, Store
from flarepipe.tables import FAULT
from flarepipe.times import DAY, Span

LOCK = "flares"
#: How long a source that had nothing on a long-past day is left alone before it is asked again.
RETRY_UNKNOWN_AFTER = DAY
_NEVER = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class SourceDay:
    source: str
    day: datetime
    flares: tuple[Row, ...] = ()
    #: The part of the day in which the source lists every flare down to the floor.
    covered: Span | None = None
    floor_reported: float = 0.0
    floor_modern: float = 0.0
    #: None for a version that proves nothing, such as an empty reply. It replaces no other.
    revised_at: datetime | None = None
    #: When to ask the source again, or None if the day is settled.
    recheck_at: datetime | None = None
    #: Tells apart sources of one name, such as two lists in different folders.
    origin: str = ""
    #: Flares that SWPC has taken off its list. Copies of that list must not bring them back.
    withdrawn: tuple[Row, ...] = ()

    @property
    def key(self) -> tuple[datetime, str, str]:
        return self.day, self.source, self.origin


@dataclass
class Changes:
    """Source rows that a write added, and earlier ones that it replaced or withdrew."""

    added: int = 0
    removed: int = 0


_FILE = TypeAdapter(list[SourceDay])


def folder(store: Store) -> Folder:
    return store.state("flares", "sources")


def read_month(store: Store, month: str) -> list[SourceDay]:
    return folder(store).read(f"{month}.json", _FILE.validate_json) or []


def write_month(store: Store, month: str, source_days: Iterable[SourceDay]) -> None:
    """Replace a month's file. The caller holds the lock."""
    ordered = sorted(source_days, key=lambda source_day: source_day.key)
    folder(store).write_bytes(f"{month}.json", _FILE.dump_json(ordered))


def same_source_around(store: Store, source_day: SourceDay) -> list[SourceDay]:
    """The same source's stored days, in the unbroken run of months around this one."""
    found = []
    for step in -1, 1:
        for offset in count(max(step, 0), step):
            month = times.month_name(source_day.day + relativedelta(months=offset))
            own = [d for d in read_month(store, month) if d.key[1:] == source_day.key[1:]]
            if not own:
                break
            found += own
    return sorted(found, key=lambda d: d.day)


def read_source(store: Store, source: str, period: Span) -> Iterator[SourceDay]:
    """A source's stored days of the months that overlap a period, oldest first."""
    for month in times.months_between(*period):
        yield from (stored for stored in read_month(store, month) if stored.source == source)


def within_day(day: datetime, span: Span) -> Span | None:
    start, end = max(day, span[0]), min(day + DAY, span[1])
    return (start, end) if start < end else None


def split_by_day(
    source: str,
    checked: pl.DataFrame,
    days: Iterable[datetime],
    covered: Sequence[Span],
    revised_at: datetime,
) -> list[SourceDay]:
    """Each of the days, from checked rows. A flare belongs to the day it starts."""
    flares = defaultdict(list)
    for row in to_rows(checked.filter(pl.col(FAULT).is_null())):
        flares[times.floor_day(row.start)].append(row)
    spoiled = set(checked.filter(spoils_coverage())["start"].dt.truncate("1d"))
    source_days = []
    for day in days:
        parts = filter(None, (within_day(day, span) for span in covered))
        span = None if day in spoiled else next(parts, None)
        revision = revised_at if span or flares[day] else None
        source_days.append(SourceDay(source, day, tuple(flares[day]), span, revised_at=revision))
    return source_days


def write_days(store: Store, source_days: Iterable[SourceDay]) -> Changes:
    """Store each source day, unless a newer version of it is stored."""
    by_month = defaultdict(list)
    for source_day in source_days:
        flares = tuple(sorted(set(source_day.flares), key=lambda row: (row.start, repr(row))))
        by_month[times.month_name(source_day.day)].append(replace(source_day, flares=flares))
    changes = Changes()
    for month, arrivals in sorted(by_month.items()):
        with store.lock(LOCK):
            before = {d.key: d for d in read_month(store, month)}
            after = dict(before)
            for source_day in arrivals:
                after[source_day.key] = _newer(after.get(source_day.key, source_day), source_day)
            if after != before:
                write_month(store, month, after.values())
        old, new = ({(d.source, f) for d in m.values() for f in d.flares} for m in (before, after))
        changes.added += len(new - old)
        changes.removed += len(old - new)
    return changes


def _newer(stored: SourceDay, arrived: SourceDay) -> SourceDay:
    """The later revision; of equals the fuller, and then the later in alphabetical order."""

    def order(source_day: SourceDay) -> tuple:
        start, end = source_day.covered or (_NEVER, _NEVER)
        content = repr(replace(source_day, recheck_at=None))
        return source_day.revised_at or _NEVER, len(source_day.flares), end - start, content

    winner = max(arrived, stored, key=order)
    if winner.recheck_at is None or arrived.recheck_at is None:
        return winner
    return replace(winner, recheck_at=max(winner.recheck_at, arrived.recheck_at))


def due_days(store: Store, source: str, start: datetime, end: datetime) -> list[datetime]:
    """The days of a period that a source was never asked for, or may have revised since."""
    now = times.now()
    stored = read_source(store, source, (start, end))
    not_due = {d.day for d in stored if d.recheck_at is None or d.recheck_at > now}
    return [day for day in times.each_day(start, end) if day not in not_due]


def with_recheck(source_day: SourceDay, revised_for: timedelta, *, whole: bool) -> SourceDay:
    """Schedule the next request for a day, given for how long after it the source revises it."""
    now = times.now()
    if now < source_day.day + DAY + revised_for:
        return replace(source_day, recheck_at=now)
    return source_day if whole else replace(source_day, recheck_at=now + RETRY_UNKNOWN_AFTER)
