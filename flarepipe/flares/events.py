"""SWPC's edited events, which come as a text report for each day and as a JSON feed."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl
from dateutil import parser

from flarepipe import times
from flarepipe.errors import InputError
from flarepipe.flares import days, rows
from flarepipe.flares.days import SourceDay
from flarepipe.tables import FAULT, LINE, Tally
from flarepipe.times import DAY

REPORT_SOURCE = "swpc-report"
# SWPC last revises a day on the third day after it; the archive may take a few more to follow.
_FINAL_AFTER = timedelta(days=3)
_ARCHIVED_WITHIN = timedelta(days=7)
_OPTICAL_SLACK = timedelta(minutes=5)
# In characters: an event line without its padding, and with it.
_SHORTEST_EVENT, _EVENT_WIDTH = 59, 80

_DATE = re.compile(r"^\s*:Date:\s*(\d{4}\s+\d\d\s+\d\d)", re.M | re.I | re.A)
_CREATED = re.compile(
    r"^\s*:Created:\s*(?P<day>\d{4}\s+[a-z]{3}\s+\d\d?)\s+(?P<clock>\d{4})", re.M | re.I | re.A
)
# Reports up to 1998-05-08 have these lines instead, and no mark before their headings.
_OLD_DATE = re.compile(r"^\s*EDITED EVENTS for\s+(\d{4}\s+[a-z]{3}\s+\d\d?)", re.M | re.I | re.A)
_OLD_CREATED = re.compile(
    r"^\s*(?P<clock>\d{4})\s+UTC?\s+(?P<day>\d\d?\s+[a-z]{3}\s+\d{4})", re.M | re.I | re.A
)
_TITLE = re.compile(r"\s*(:Product:.*events|#?\s*Edited Events for \d+ \w+ \d)", re.I)
_HEADING = re.compile(r"\s*([#:]|---|Prepared by|\d{4}\s+UT|EDITED EVENTS|Event\s+Begin)", re.I)
_REPORT_START = re.compile(r"^(?=[ \t]*(?::Product:|Prepared by.*\s+\d{4}\s+UT))", re.M | re.I)
_ENDS_IN_ONE_BLANK_LINE = re.compile(r"\S[ \t]*\n\n\Z")
_TIME = r"(?:[ABU]?((?:[01]\d|2[0-3])[0-5]\d|2400)|/+)\s+"
_EVENT = re.compile(
    rf"\s*(\d+)[\s+]+{_TIME * 3}(\S+)\s+(?:\S\s+)?(XRA|FLA)\s+(\S+)\s+(\S+)",
    re.I | re.A,
)
_EVENT_START = re.compile(rf"\s*\d+[\s+]+{_TIME}", re.I | re.A)
_PLACE = re.compile(r"\s*[NS]\s?\d", re.I)

#: The JSON feed holds every report. Those with status 1 are deleted, and with 2 lost to another.
SET_ASIDE = pl.col("status").cast(pl.Float64, strict=False).is_in([1.0, 2.0]).fill_null(False)

Event = dict[str, Any]
_COLUMNS = pl.Schema({**rows.RAW, "report": pl.Int64()})


@dataclass(frozen=True)
class Report:
    day: datetime
    created: datetime
    flares: list[Event]
    #: Where the text stops between two events: the start of the last one that it has.
    cut_at: datetime | None = None


def is_report(text: str) -> bool:
    """Whether a text that starts like this is an event report."""
    return any(map(_TITLE.match, text.splitlines()))


def parse_reports(text: str, name: str) -> list[Report]:
    """The reports in a text: one, or several that were joined."""
    lines = text.splitlines()
    # A whole report ends in a line break. Without one, its last line must look whole.
    if lines and text.endswith(lines[-1]) and re.match(r"\s*\d", lines[-1]):
        last = lines[-1]
        if len(last.rstrip()) < _SHORTEST_EVENT or (last[-1] == " " and len(last) < _EVENT_WIDTH):
            raise InputError(f"the report is cut off in line {len(lines)}.")
    parts = [part for part in _REPORT_START.split("\n".join([*lines, ""])) if part]
    # A blank line parts two events, so a whole report does not end in one, unless whoever joined
    # the reports put one after each.
    open_ended = [bool(_ENDS_IN_ONE_BLANK_LINE.search(part[-200:])) for part in parts]
    joined_so = len(parts) > 1 and is_report(parts[0]) and all(open_ended[:-1])
    reports, first_line = [], 1
    for part, cut in zip(parts, open_ended, strict=True):
        if is_report(part) or "XRA" in part or _DATE.search(part):
            reports.append(_parse_report(part, name, first_line, cut=cut and not joined_so))
        first_line += len(part.splitlines())
    if not reports:
        raise InputError("this is not an SWPC event report.")
    return reports


def _parse_report(text: str, name: str, first_line: int, *, cut: bool) -> Report:
    date = _DATE.search(text) or _OLD_DATE.search(text)
    created = _CREATED.search(text) or _OLD_CREATED.search(text)
    if not (date and created):
        raise InputError(
            "an SWPC event report needs its :Date: and :Created: lines or, before May 1998, "
            "a line such as '0502 UT 30 Nov 1997'."
        )
    try:
        day = parser.parse(date[1], yearfirst=True).replace(tzinfo=UTC)
        created_at = _on_day(parser.parse(created["day"]).replace(tzinfo=UTC), created["clock"])
    except ValueError:
        raise InputError("the report's :Date: or :Created: line holds no valid date.") from None
    lines = [
        (number, line)
        for number, line in enumerate(text.splitlines(), first_line)
        if line.strip() and not _HEADING.match(line)
    ]
    if not lines:  # even a day without events has a line that says so
        raise InputError(f"the report for {day:%F} is cut off after its header.")
    events = []
    for number, line in lines:
        place = {LINE: f"{name}, line {number}"}
        if match := _EVENT.match(line):
            events.append(_event(match, line, day) | place)
        elif "XRA" in line.upper():
            fault = f"an XRA line cannot be read: {line.strip()}"
            events.append({"type": "XRA", "start": day, FAULT: fault, **place})
    cut_at = None
    if cut and _EVENT_START.match(lines[-1][1]):
        last_event = re.split(r"\n\s*\n", text.rstrip())[-1].splitlines()
        starts = (match[1] for match in map(_EVENT_START.match, last_event) if match)
        cut_at = _on_day(day, min(filter(None, starts), default="0000"))
    return Report(day, created_at, xray_flares(events), cut_at)


def _on_day(day: datetime, hhmm: str) -> datetime:
    return day + timedelta(hours=int(hhmm[:2]), minutes=int(hhmm[2:]))


def _event(match: re.Match[str], line: str, day: datetime) -> Event:
    number, *clocks, satellite, kind, location, goes_class = match.groups()
    start, peak, end = (clock and _on_day(day, clock) for clock in clocks)
    last = line.split()[-1]
    return {
        "bin": number,
        "type": kind.upper(),
        "start": start,
        "peak": peak,
        "end": end,
        "satellite": satellite,
        "goes_class": goes_class,
        "location": location,
        "noaa_ar": last if last.isdigit() else None,
    }


def xray_flares(events: list[Event]) -> list[Event]:
    """The X-ray events, each with its own position or that of the optical flare seen with it."""
    optical = defaultdict(list)
    for event in events:
        if event["type"] == "FLA" and event["bin"] and event["start"] and event["end"]:
            optical[event["bin"]].append(event)
    flares = []
    for event in events:
        if event["type"] == "XRA":
            seen = [other for other in optical[event.get("bin")] if _seen_with(event, other)]
            # In a report, an X-ray event has its waveband in place of a position.
            places = (other.get("location") or "" for other in (event, *seen))
            flares.append(event | {"location": next(filter(_PLACE.match, places), None)})
    return flares


def _seen_with(xray: Event, optical: Event) -> bool:
    """SWPC's event numbers group loosely, so the times and the regions must agree as well."""
    peak = xray["peak"] or xray["start"]
    if peak is None or (xray["noaa_ar"] and optical["noaa_ar"] != xray["noaa_ar"]):
        return False
    # Modulo a day, as the times of a report roll past midnight.
    lasts = (optical["end"] - optical["start"]) % DAY + 2 * _OPTICAL_SLACK
    return (peak - optical["start"] + _OPTICAL_SLACK) % DAY <= lasts


def check_events(events: list[Event]) -> pl.DataFrame:
    return rows.check(pl.DataFrame(events, _COLUMNS))


def report_days(reports: Sequence[Report], tally: Tally) -> list[SourceDay]:
    """Each report as an account of its day. An early or cut copy covers only part of it."""
    final = [report.created >= report.day + _FINAL_AFTER for report in reports]
    checked = check_events(
        [
            flare
            | {"report": n, "rank": rows.Rank.FINAL_REPORT if final[n] else rows.Rank.EARLY_REPORT}
            for n, report in enumerate(reports)
            for flare in report.flares
        ]
    )
    checked = rows.mark_unknown_sizes(checked)
    spoiled = set(checked.filter(rows.spoils_coverage())["report"])
    sound = tally.keep_sound(checked)
    flares = defaultdict(list)
    for n, row in zip(sound["report"], rows.to_rows(sound), strict=True):
        flares[n].append(row)
    accounts = []
    for n, report in enumerate(reports):
        until = min(report.created, report.cut_at or report.created)
        span = report.day, min(until, times.now())
        covered = None if n in spoiled else days.within_day(report.day, span)
        account = SourceDay(
            REPORT_SOURCE, report.day, tuple(flares[n]), covered, revised_at=report.created
        )
        if report.cut_at:
            tally.notes.append(
                f"The report for {report.day:%F} ends in a blank line, as one does that was cut "
                f"off between events. It covers only the time before {report.cut_at:%R}."
            )
        if report.cut_at or not final[n]:
            account = days.with_recheck(account, _ARCHIVED_WITHIN, whole=until >= report.day + DAY)
        accounts.append(account)
    return accounts


def absent_report(day: datetime) -> SourceDay:
    return days.with_recheck(SourceDay(REPORT_SOURCE, day), _ARCHIVED_WITHIN, whole=False)
