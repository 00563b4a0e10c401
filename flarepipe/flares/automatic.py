"""SWPC's automatic flare list, which stands in until the edited list has caught up.

It has a flare minutes after the peak, but no regions, and SWPC's editors reject some entries.
So an entry is provisional: it is in the catalogue only while no other source has the flare and
the editors may yet list it.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl

from flarepipe import times
from flarepipe.errors import SourceError
from flarepipe.flares import coverage, days, replies, rows
from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.flares.days import SourceDay
from flarepipe.flares.schema import AUTOMATIC_SOURCE
from flarepipe.settings import Settings
from flarepipe.sources import noaa
from flarepipe.sources.retry import JsonRows
from flarepipe.store import Store
from flarepipe.tables import FAULT
from flarepipe.times import DAY, HOUR, Span

SERVICE = "SWPC automatic flares"
WEEK_PRODUCT = "goes/primary/xray-flares-7-day"
LATEST_PRODUCT = "goes/primary/xray-flares-latest"
#: How far back entries are taken.
TAKEN_FOR = timedelta(days=2)
#: The editors list a flare about half an hour after its end. It counts as rejected if their
#: list lacks it this long after, or has a flare that began `_EDITED_IN_ORDER` after it.
_EDITED_WITHIN = timedelta(hours=6)
_EDITED_IN_ORDER = HOUR
#: For an M or X flare a late or frozen list is likelier than that, so it waits for the final one.
_FINAL_WITHIN = timedelta(days=2)
_LONGEST_DECAY = timedelta(hours=12)
#: The list vouches only for the hours that the editors may still be working on. For longer, a
#: region whose flares all lack its number would pass for a quiet one.
_COVERS = timedelta(hours=3)
#: The latest flare comes with the newest measurement, which is a few minutes old.
_MEASURED_WITHIN = timedelta(minutes=15)
_FIELDS = {
    "start": "begin_time",
    "peak": "max_time",
    "end": "end_time",
    "measured": "time_tag",
    "goes_class": "max_class",
    "satellite": "satellite",
}


def fetch_automatic(store: Store, settings: Settings, period: Span) -> None:
    """Store the entries of a period's days.

    Raises SourceError if one of the two products fails, once the other is stored.
    """
    now, failures, lists = times.now(), [], []
    for name in WEEK_PRODUCT, LATEST_PRODUCT:
        try:
            lists.append(_checked(noaa.fetch_product(settings, name, "begin_time").rows))
        except SourceError as error:
            failures.append(error)
            lists.append(_checked([]))
    week, latest = lists
    # A flare in progress may be in the latest product alone, and another may take its place there.
    listed_until = max(week["start"].drop_nulls(), default=period[0] - DAY)
    waiting = [
        row
        for stored in days.read_source(store, AUTOMATIC_SOURCE, period)
        for row in stored.flares
        if row.start > listed_until
    ]
    checked = pl.concat([week, latest])
    covered = _covered(week, latest, now)
    source_days = []
    for new in days.split_by_day(AUTOMATIC_SOURCE, checked, times.each_day(*period), covered, now):
        earlier = [row for row in waiting if times.floor_day(row.start) == new.day]
        by_start = {row.start: row for row in (*earlier, *new.flares)}
        source_days.append(replace(new, flares=tuple(by_start.values()), revised_at=now))
    if checked.height:
        days.write_days(store, source_days)
    if failures:
        raise failures[0]


def without_decided(source_days: Sequence[SourceDay]) -> list[SourceDay]:
    """The days, without the automatic entries that the editors have had the time to list."""
    complete = [
        other
        for other in source_days
        if other.source != AUTOMATIC_SOURCE and other.floor_modern <= coverage.COMPLETE_FLUX
    ]
    edited = [(*d.covered, d.revised_at) for d in complete if d.covered and d.revised_at]
    newest = max((row.start for d in complete if d.covered for row in d.flares), default=None)

    def decided(row: rows.Row) -> bool:
        end = row.end or row.start + _LONGEST_DECAY
        passed_over = newest is not None and newest >= end + _EDITED_IN_ORDER
        wait = _FINAL_WITHIN if row.flux_modern >= LETTER_FLUX["M"] else _EDITED_WITHIN
        return any(
            first <= row.start < last and (passed_over or revised_at >= end + wait)
            for first, last, revised_at in edited
        )

    return [
        replace(stored, flares=tuple(row for row in stored.flares if not decided(row)))
        if stored.source == AUTOMATIC_SOURCE
        else stored
        for stored in source_days
    ]


def _checked(reply: JsonRows) -> pl.DataFrame:
    raw = replies.read_reply(reply, _FIELDS, "start", "peak", "end", "measured")
    # A class without a peak time is no more than the level so far.
    goes_class = pl.when(pl.col("peak").is_not_null()).then(
        pl.col("goes_class").replace("Unk", None)
    )
    return rows.check(raw.with_columns(goes_class, rank=rows.Rank.AUTOMATIC.value))


def _covered(week: pl.DataFrame, latest: pl.DataFrame, now: datetime) -> list[Span]:
    """The last hours, if the measurement is fresh and the two products agree."""
    seen = week.filter(pl.col(FAULT).is_null())["start"].to_list()
    fresh = latest.filter(pl.col("measured") >= now - _MEASURED_WITHIN)
    behind = fresh.filter(pl.col("end") < now - _COVERS, ~pl.col("start").is_in(seen))
    if not seen or fresh.is_empty() or behind.height or now - max(seen) > TAKEN_FOR + DAY:
        return []
    return [(now - _COVERS, now)]
