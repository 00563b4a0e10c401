"""One row per flare, from the rows of several sources. The order of the rows changes nothing."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from flarepipe.flares.rows import Rank, Row
from flarepipe.flares.schema import AUTOMATIC_SOURCE, FLARE
from flarepipe.times import DAY, HOUR, MINUTE

#: A region number is judged against those that were reported in this time before it.
NUMBERS_IN_USE = timedelta(days=30)
_MIN_EVIDENCE = 5
_NUMBER_SPREAD = 30
_NEW_NUMBERS_PER_DAY = 2  # more than any solar maximum has sustained

_SAME_PEAK = timedelta(minutes=2)
_NEAR_PEAK = timedelta(minutes=10)
_FARTHEST_PEAK = HOUR
_LONGEST_FLARE = timedelta(hours=18)
_COPIES = Rank.EARLY_REPORT, Rank.HEK_SWPC, Rank.HEK_SSW


@dataclass(frozen=True, slots=True)
class _Entry:
    source: str
    row: Row
    peak: datetime  # estimated, where the source has none


def merge(
    sourced: Iterable[tuple[str, Row]],
    start: datetime,
    end: datetime,
    withdrawn: Iterable[Row] = (),
) -> pl.DataFrame:
    """The flares that peak in ``[start, end)``, but for those that SWPC has withdrawn.

    The rows must reach ``NUMBERS_IN_USE`` and a day before ``start``, and a day after ``end``.
    """
    entries = [
        _entry(source, row)
        for source, row in sourced
        if start - DAY - NUMBERS_IN_USE <= row.start < end + DAY
    ]
    entries = _without_typos(entries, since=start - DAY)
    rejected = [_entry("", row) for row in withdrawn]
    groups = _still_listed(_group([e for e in entries if e.source != AUTOMATIC_SOURCE]), rejected)
    automatic = [entry for entry in entries if entry.source == AUTOMATIC_SOURCE]
    groups += [
        [entry]
        for entry in _unmatched(automatic, [group[0] for group in groups])
        if not any(_same_flare(entry, other) for other in rejected)
    ]
    flares = pl.DataFrame([_combine(group) for group in groups], FLARE)
    return flares.filter(pl.col("peak").is_between(start, end, closed="left")).sort(
        "peak", "start", "flux_modern", "noaa_ar", "source"
    )


def _entry(source: str, row: Row) -> _Entry:
    return _Entry(source, row, row.peak or row.start + ((row.end or row.start) - row.start) / 2)


def _still_listed(groups: list[list[_Entry]], withdrawn: list[_Entry]) -> list[list[_Entry]]:
    """Without the flares that live on only in older copies of SWPC's list.

    SWPC has withdrawn a flare if its feed says so. So it has if HEK alone has that one row of
    SWPC's, and SWPC's own list has the flares on either side and so was not silent.
    """
    own = [group[0].row.rank <= Rank.SWPC_LIVE for group in groups]
    copied = [n for n, group in enumerate(groups) if group[0].row.rank <= Rank.HEK_SWPC]
    dropped = {
        n
        for before, n, after in zip(copied, copied[1:], copied[2:], strict=False)
        if groups[n][0].row.rank == Rank.HEK_SWPC
        and own[before]
        and own[after]
        and groups[n][0].row.start.date()
        in (groups[before][0].row.start.date(), groups[after][0].row.start.date())
    }
    return [
        group
        for n, group in enumerate(groups)
        if n not in dropped
        and not (group[0].row.rank in _COPIES and any(_same_flare(group[0], w) for w in withdrawn))
    ]


def _unmatched(automatic: list[_Entry], listed: list[_Entry]) -> list[_Entry]:
    """The automatic entries that are none of the listed flares.

    The editors may move the times and change the class, so the match is loose. But a listed flare
    takes only the nearest entry, since the automatic list has no flare twice.
    """
    automatic = sorted(automatic, key=_precedence)
    pairs = sorted(
        (_distance(entry, flare), n, m)
        for n, entry in enumerate(automatic)
        for m, flare in enumerate(listed)
        if abs(entry.peak - flare.peak) <= _LONGEST_FLARE and _may_be_edited(entry, flare)
    )
    matches: dict[int, int] = {}
    for _, n, m in pairs:
        if n not in matches and m not in matches.values():
            matches[n] = m
    return [entry for n, entry in enumerate(automatic) if n not in matches]


def _may_be_edited(entry: _Entry, flare: _Entry) -> bool:
    peaks_apart, starts_apart, ratio = _distance(entry, flare)
    if min(peaks_apart, starts_apart) <= _SAME_PEAK:
        return True
    overlapping = _during(entry, flare.peak) or _during(flare, entry.peak)
    return ratio <= 2 and (peaks_apart <= _NEAR_PEAK or overlapping)


def _without_typos(entries: list[_Entry], since: datetime) -> list[_Entry]:
    """The entries from ``since`` on, without region numbers that are far from those in use.

    Only earlier flares are evidence. With too few of them, as after a gap, a number stands.
    """
    waiting = deque(sorted({(e.row.start, e.row.noaa_ar) for e in entries if e.row.noaa_ar}))
    recent: deque[tuple[datetime, int]] = deque()
    uses: Counter[int] = Counter()
    last_used: dict[int, datetime] = {}
    kept = []
    for entry in sorted((e for e in entries if e.row.start >= since), key=lambda e: e.row.start):
        time, number = entry.row.start, entry.row.noaa_ar
        while waiting and waiting[0][0] < time:
            recent.append(waiting.popleft())
            used_at, used = recent[-1]
            uses[used] += 1
            last_used[used] = used_at
        while recent and recent[0][0] < time - NUMBERS_IN_USE:
            used = recent.popleft()[1]
            uses[used] -= 1
            if not uses[used]:
                del last_used[used]
        if number and len(recent) - uses[number] >= _MIN_EVIDENCE:
            fits = [
                -_NUMBER_SPREAD
                <= number - other
                <= _NUMBER_SPREAD + _NEW_NUMBERS_PER_DAY * (time - used_at).days
                for other, used_at in last_used.items()
                if other != number
            ]
            if 4 * sum(fits) <= len(fits):
                entry = replace(entry, row=replace(entry.row, noaa_ar=None))
        kept.append(entry)
    return kept


def _precedence(entry: _Entry) -> tuple:
    """By rank; then the newer revision, the fuller row, the stronger flux and the later start."""
    row = entry.row
    return (
        row.rank,
        -row.revised_at.timestamp() if row.revised_at else 0,
        row.peak is None,
        row.noaa_ar is None,
        -row.flux_modern,
        -row.start.timestamp(),
        # Where SSW's list gives one flare two numbers, SWPC mostly names the older region.
        row.noaa_ar or 0,
        entry.source,
        repr(row),
    )


def _group(entries: list[_Entry]) -> list[list[_Entry]]:
    """The entries of each flare, in order of precedence."""
    groups: list[list[_Entry]] = []  # sorted by the peak of their first entry

    def peak(group: list[_Entry]) -> datetime:
        return group[0].peak

    for entry in sorted(entries, key=_precedence):
        first = bisect_left(groups, entry.peak - _FARTHEST_PEAK, key=peak)
        last = bisect_right(groups, entry.peak + _FARTHEST_PEAK, key=peak)
        fitting = [group for group in groups[first:last] if _same_flare(group[0], entry)]
        if fitting:
            min(fitting, key=lambda group: _distance(group[0], entry)).append(entry)
        else:
            insort(groups, [entry], key=peak)
    return groups


def _distance(a: _Entry, b: _Entry) -> tuple[timedelta, timedelta, float]:
    low, high = sorted((a.row.flux_modern, b.row.flux_modern))
    return abs(a.peak - b.peak), abs(a.row.start - b.row.start), high / low


def _same_flare(a: _Entry, b: _Entry) -> bool:
    peaks_apart, starts_apart, ratio = _distance(a, b)
    if (a.source, a.row.rank) == (b.source, b.row.rank):
        # A source repeats a flare for a second satellite, or when it revises the start or peak.
        regions_differ = a.row.noaa_ar and b.row.noaa_ar and a.row.noaa_ar != b.row.noaa_ar
        if not (peaks_apart or starts_apart or regions_differ):
            return True
        if regions_differ and a.row.rank == Rank.SWPC_LIVE:  # SWPC has chosen both
            return False
        if regions_differ or (a.row.satellite and a.row.satellite == b.row.satellite):
            return not peaks_apart and ratio <= 1.1
        return ratio <= 2 and (peaks_apart <= _SAME_PEAK or not starts_apart)
    if peaks_apart <= _SAME_PEAK:
        return True
    overlapping = peaks_apart <= _NEAR_PEAK and (_during(a, b.peak) or _during(b, a.peak))
    return ratio <= 2 and (starts_apart <= MINUTE or overlapping)


def _during(entry: _Entry, time: datetime) -> bool:
    return entry.row.start < time < (entry.row.end or entry.peak)


def _combine(group: list[_Entry]) -> dict[str, Any]:
    lead = group[0]
    names = ("start", "goes_class", "satellite", "flux_reported", "flux_modern")
    flare = {name: getattr(lead.row, name) for name in names}
    flare |= {"source": lead.source, "peak": lead.peak, "peak_source": "estimated"}
    # In reverse, so that the entry with precedence is the last to write each field.
    for entry in reversed(group):
        if entry.row.peak and entry.row.peak >= lead.row.start:
            flare |= {"peak": entry.row.peak, "peak_source": entry.source}
    for entry in reversed(group):
        row = entry.row
        if row.end and row.end >= flare["peak"]:
            flare |= {"end": row.end, "end_source": entry.source}
        if row.noaa_ar:
            flare |= {"noaa_ar": row.noaa_ar, "region_source": entry.source}
        if row.latitude is not None:
            flare |= {"latitude": row.latitude, "longitude": row.longitude}
            flare["position_source"] = entry.source
    return flare
