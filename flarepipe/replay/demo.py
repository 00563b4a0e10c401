"""What the demo replays, and into which store."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from flarepipe import times
from flarepipe.errors import InputError
from flarepipe.replay.archive import archived_sun
from flarepipe.replay.sun import Sun
from flarepipe.replay.synthetic import DEFAULT_START, synthetic_sun
from flarepipe.sharp.fetch import period_with_records
from flarepipe.times import Span

HOME = Path("flarepipe-demo")
SYNTHETIC_PERIOD = timedelta(days=91)
LONGEST_SYNTHETIC_PERIOD = timedelta(days=1500)
ARCHIVE_PERIOD = timedelta(days=365)


@dataclass(frozen=True)
class DemoPlan:
    sun: Sun
    start: datetime
    end: datetime
    home: Path


def plan_demo(archive: Path | None, start: datetime | None, end: datetime | None) -> DemoPlan:
    chosen = bool(start or end)
    if archive is None:
        start = start or (end - SYNTHETIC_PERIOD if end else DEFAULT_START)
        start, end = _whole_days(start, end or start + SYNTHETIC_PERIOD)
        if end - start > LONGEST_SYNTHETIC_PERIOD:
            raise InputError(f"A synthetic Sun lasts at most {LONGEST_SYNTHETIC_PERIOD.days} days.")
        sun = synthetic_sun(start=start, days=(end - start).days)
    else:
        sun = archived_sun(archive)
        end = end or sun.end
        start, end = _whole_days(start or max(sun.start, end - ARCHIVE_PERIOD), end)
        if not sun.nrt["time"].is_between(start, end).any():
            raise InputError(f"{archive} has no records from {start:%F} to {end:%F}.")
    # A store for each Sun and period, since records and models of two must never meet.
    name = "synthetic" if sun.synthetic else "archive"
    return DemoPlan(sun, start, end, HOME / (f"{name}-{start:%F}-{end:%F}" if chosen else name))


def _whole_days(start: datetime, end: datetime) -> Span:
    start, end = period_with_records(start, end)
    return period_with_records(times.floor_day(start), times.floor_day(end))
