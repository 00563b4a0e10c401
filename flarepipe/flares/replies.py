"""What the replies of HEK and of SWPC's live feed say, and which time they cover."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import polars as pl

from flarepipe import times
from flarepipe.flares import days, events, rows
from flarepipe.flares.days import SourceDay
from flarepipe.sources.retry import JsonRows
from flarepipe.tables import FAULT, LINE, Tally, TimeReader
from flarepipe.times import DAY, Span

LIVE_SOURCE = "swpc-live"
LIVE_DAYS = timedelta(days=30)
# HEK takes hours to days to ingest a flare, and revises it for some weeks.
_HEK_LAG = timedelta(days=7)
_HEK_REVISED_FOR = timedelta(days=21)
_ORDINARY_SILENCE = timedelta(days=3)
_MOST_WITHDRAWN = 2


@dataclass(frozen=True)
class HekList:
    source: str
    method: str
    rank: rows.Rank
    #: Whether it lists every flare, so that it can show a period to be quiet.
    complete: bool


HEK_LISTS = (
    HekList("hek-swpc", "SWPC", rows.Rank.HEK_SWPC, complete=True),
    HekList("hek-ssw", "SSW Latest Events", rows.Rank.HEK_SSW, complete=False),
)
_HEK_FIELDS = {
    "start": "event_starttime",
    "peak": "event_peaktime",
    "end": "event_endtime",
    "revised_at": "kb_archivdate",
    "goes_class": "fl_goescls",
    "noaa_ar": "ar_noaanum",
    "latitude": "hgs_y",
    "longitude": "hgs_x",
    "no_position": "noposition",
}
_LIVE_FIELDS = {
    "start": "begin_datetime",
    "peak": "max_datetime",
    "end": "end_datetime",
    "goes_class": "particulars1",
    "satellite": "observatory",
    "noaa_ar": "region",
    "location": "location",
    "type": "type",
    "bin": "bin",
    "status": "status_code",
}


def read_reply(reply: JsonRows, fields: Mapping[str, str], *time_fields: str) -> pl.DataFrame:
    """Fields of JSON rows as times or as text, so that a wrong type spoils only its own value."""
    columns = {
        name: [None if row.get(key) is None else str(row[key]) for row in reply]
        for name, key in fields.items()
    }
    frame = pl.DataFrame(columns, dict.fromkeys(fields, pl.String))
    frame = frame.with_columns(pl.format("row {}", pl.int_range(1, pl.len() + 1)).alias(LINE))
    return TimeReader("ymd").read(frame, time_fields)


def hek_days(reply: JsonRows, hek_list: HekList, asked: Span, tally: Tally) -> list[SourceDay]:
    """Each day of the asked period, from one list's reply."""
    start, end = asked
    now = times.now()
    raw = read_reply(reply, _HEK_FIELDS, "start", "peak", "end", "revised_at")
    placed = pl.col("no_position").str.to_lowercase().ne_missing("true")
    raw = raw.with_columns(
        pl.when(placed).then(pl.col("latitude", "longitude").cast(pl.Float64, strict=False)),
        rank=hek_list.rank.value,
    )
    # HEK also returns the flares that merely overlap the period.
    checked = rows.check(raw).filter(pl.col("start").is_between(start, end, "left").fill_null(True))
    checked = rows.mark_unknown_sizes(checked)
    seen = tally.keep_sound(checked).select(pl.coalesce("peak", "start")).to_series().to_list()
    trusted = _trusted_spans(seen, start, end)
    trusted = [(first, min(last, max(*seen, now - _HEK_LAG))) for first, last in trusted]
    source_days = days.split_by_day(
        hek_list.source, checked, times.each_day(start, end), trusted, now
    )
    return [
        days.with_recheck(
            source_day if hek_list.complete else replace(source_day, covered=None),
            _HEK_REVISED_FOR,
            whole=source_day.revised_at is not None,
        )
        for source_day in source_days
    ]


def live_days(reply: JsonRows, as_of: datetime, asked: Span, tally: Tally) -> list[SourceDay]:
    """The asked days of SWPC's feed, which covers from its oldest event until ``as_of``."""
    raw = read_reply(reply, _LIVE_FIELDS, "start", "peak", "end")
    seen = raw["start"].drop_nulls().to_list()
    seen = [time for time in seen if as_of - LIVE_DAYS - DAY <= time <= as_of]
    if not seen:
        return []
    raw = raw.with_columns(rank=rows.Rank.SWPC_LIVE.value)
    checked, set_aside = (
        events.check_events(events.xray_flares(raw.filter(chosen).to_dicts()))
        for chosen in (~events.SET_ASIDE, events.SET_ASIDE)
    )
    # A flare that is still rising has no class yet, so nothing is known from its start on.
    rising = (pl.col(FAULT) == rows.NO_CLASS) & pl.col("end").is_null()
    rising = (rising & (pl.col("start") > as_of - DAY / 4)).fill_null(False)
    first = min(seen)
    trusted = _trusted_spans(seen, first, min([as_of, *checked.filter(rising)["start"]]))
    checked = pl.concat([rows.mark_unknown_sizes(checked.filter(~rising)), checked.filter(rising)])
    tally.keep_sound(checked)
    period = times.each_day(max(asked[0], first), min(asked[1], as_of))
    listed = days.split_by_day(LIVE_SOURCE, checked, period, trusted, as_of)
    dropped = days.split_by_day(LIVE_SOURCE, set_aside, period, [], as_of)
    return [
        replace(
            day,
            withdrawn=absent_from(day.flares, other.flares),
            # The oldest day is cut short, and must not replace the whole one fetched before.
            revised_at=None if day.day < first else day.revised_at or other.revised_at,
        )
        for day, other in zip(listed, dropped, strict=True)
    ]


def absent_from(listed: Sequence[rows.Row], others: Sequence[rows.Row]) -> tuple[rows.Row, ...]:
    """Those of the other rows that share neither a start nor a peak with a listed one."""
    taken = {("start", row.start) for row in listed} | {("peak", r.peak) for r in listed if r.peak}
    absent = {row for row in others if not taken & {("start", row.start), ("peak", row.peak)}}
    return tuple(sorted(absent, key=lambda row: (row.start, repr(row))))


def as_revisions(stored: Sequence[SourceDay], arrived: Sequence[SourceDay]) -> list[SourceDay]:
    """SWPC's new days, with each flare that has gone kept or withdrawn.

    SWPC withdraws a flare now and then. When several go at once and the reply does not say that
    they are withdrawn, it is the reply that failed, and they stay.
    """
    earlier = {source_day.key: source_day for source_day in stored}
    pairs = [(earlier.get(new.key, new) if new.revised_at else new, new) for new in arrived]
    gone = [absent_from(new.flares + new.withdrawn, old.flares) for old, new in pairs]
    failed = sum(map(len, gone)) > _MOST_WITHDRAWN
    revisions = []
    for (old, new), missing in zip(pairs, gone, strict=True):
        flares = new.flares + missing if failed else new.flares
        withdrawn = absent_from(flares, new.withdrawn + old.withdrawn + missing)
        revisions.append(replace(new, flares=flares, withdrawn=withdrawn))
    return revisions


def _trusted_spans(seen: list[datetime], start: datetime, end: datetime) -> list[Span]:
    """The part of a period that a reply with events at these times can be trusted for.

    An empty reply proves nothing. Nor does a silence at either end that is far longer than
    the spacing of the events, since a feed that has stalled looks just like that.
    """
    if not seen:
        return []
    first, last = min(seen), max(seen)
    spacing = (last - first) / (len(seen) - 1) if len(seen) > 1 else DAY
    ordinary = max(_ORDINARY_SILENCE, 10 * spacing)
    return [(first if first - start > ordinary else start, last if end - last > ordinary else end)]
