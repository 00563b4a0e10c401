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
from flarepipe.flares.days import DAY, SourceDay
from flarepipe.tables import FAULT, LINE, Tally

REPORT_SOURCE = "swpc-report"
# SWPC last revises a day on the third day after it; the archive may take a few more to follow.
_FINAL_AFTER = timedelta(days=3)
_ARCHIVED_WITHIN = timedelta(days=7)
_OPTICAL_SLACK = timedelta(minutes=5)
# In characters: an event line without its padding, and with it.
_SHORTEST_EVENT, _EVENT_WIDTH = 59, 80

_DATE = re.compile(r"^\s*:Date:\s*(\d{4})\s+(\d\d)\s+(\d\d)", re.M | re.I | re.A)
_CREATED = re.compile(
    r"^\s*:Created:\s*(\d{4}\s+[a-z]{3}\s+\d\d?)\s+(\d\d)(\d\d)", re.M | re.I | re.A
)
_TIME = r"(?:[ABU]?((?:[01]\d|2[0-3])[0-5]\d|2400)|/+)\s+"
_EVENT = re.compile(
    rf"\s*(\d+)[\s+]+{_TIME * 3}(\S+)\s+(?:\S\s+)?(XRA|FLA)\s+(\S+)\s+(\S+)",
    re.I | re.A,
)
_PLACE = re.compile(r"\s*[NS]\s?\d", re.I)

Event = dict[str, Any]
_COLUMNS = pl.Schema({**rows.RAW, "report": pl.Int64()})


@dataclass(frozen=True)
class Report:
    day: datetime
    created: datetime
    flares: list[Event]


def is_report(text: str) -> bool:
    return re.search(r"^\s*:Product:.*events|^#\s*Edited Events for", text, re.M | re.I) is not None


def parse_reports(text: str, name: str) -> list[Report]:
    """The reports in a text: one, or several that were joined."""
    lines = text.splitlines()
    # A whole report ends in a line break. Without one, its last line must look whole.
    if lines and text.endswith(lines[-1]) and re.match(r"\s*\d", lines[-1]):
        last = lines[-1]
        if len(last.rstrip()) < _SHORTEST_EVENT or (last[-1] == " " and len(last) < _EVENT_WIDTH):
            raise InputError(f"the report is cut off in line {len(lines)}.")
    text = "\n".join(lines)
    reports, first_line = [], 1
    for part in re.split(r"(?mi)^(?=[ \t]*:Product:)", text):
        if is_report(part) or "XRA" in part or _DATE.search(part):
            reports.append(_parse_report(part, name, first_line))
        first_line += len(part.splitlines())
    if not reports:
        raise InputError("this is not an SWPC event report.")
    return reports


def _parse_report(text: str, name: str, first_line: int) -> Report:
    date, created = _DATE.search(text), _CREATED.search(text)
    if not (date and created):
        raise InputError("an SWPC event report needs its :Date: and :Created: lines.")
    try:
        day = times.as_utc("-".join(date.groups()))
        created_at = parser.parse(f"{created[1]} {created[2]}:{created[3]}").replace(tzinfo=UTC)
    except ValueError:
        raise InputError("the report's :Date: or :Created: line holds no valid date.") from None
    lines = [
        (number, line)
        for number, line in enumerate(text.splitlines(), first_line)
        if line.strip() and line.lstrip()[0] not in "#:"
    ]
    if not lines:  # even a day without events has a line that says so
        raise InputError(f"the report for {day:%F} is cut off after its header.")
    events = []
    for number, line in lines:
        match = _EVENT.match(line)
        if match:
            events.append(_event(match, line, day) | {LINE: f"{name}, line {number}"})
        elif "XRA" in line.upper():
            fault = f"an XRA line cannot be read: {line.strip()}"
            events.append(
                {"type": "XRA", "start": day, LINE: f"{name}, line {number}", FAULT: fault}
            )
    return Report(day, created_at, xray_flares(events))


def _event(match: re.Match[str], line: str, day: datetime) -> Event:
    number, *clocks, satellite, kind, location, goes_class = match.groups()
    start, peak, end = (
        clock and day + timedelta(hours=int(clock[:2]), minutes=int(clock[2:])) for clock in clocks
    )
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
    """Each report as an account of its day. An early copy covers the day up to its creation."""
    final = [report.created >= report.day + _FINAL_AFTER for report in reports]
    checked = check_events(
        [
            flare
            | {"report": n, "rank": rows.Rank.FINAL_REPORT if final[n] else rows.Rank.EARLY_REPORT}
            for n, report in enumerate(reports)
            for flare in report.flares
        ]
    )
    spoiled = set(checked.filter(rows.spoils_coverage())["report"])
    sound = tally.keep_sound(checked)
    flares = defaultdict(list)
    for n, row in zip(sound["report"], rows.to_rows(sound), strict=True):
        flares[n].append(row)
    accounts = []
    for n, report in enumerate(reports):
        span = report.day, min(report.created, times.now())
        covered = None if n in spoiled else days.within_day(report.day, span)
        account = SourceDay(
            REPORT_SOURCE, report.day, tuple(flares[n]), covered, revised_at=report.created
        )
        whole = report.created >= report.day + DAY
        accounts.append(
            account if final[n] else days.with_recheck(account, _ARCHIVED_WITHIN, whole=whole)
        )
    return accounts


def absent_report(day: datetime) -> SourceDay:
    return days.with_recheck(SourceDay(REPORT_SOURCE, day), _ARCHIVED_WITHIN, whole=False)
