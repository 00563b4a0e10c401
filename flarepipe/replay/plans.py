"""What the demo and a drill replay, and when each flow runs in a drill."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

import polars as pl

from flarepipe import times
from flarepipe.errors import InputError
from flarepipe.flares.classes import class_flux, flux_of
from flarepipe.replay.sun import Sun, archived_sun
from flarepipe.replay.synthetic import DEFAULT_START, synthetic_sun
from flarepipe.sharp.fetch import period_with_records
from flarepipe.times import Span

DEMO_HOME = Path("flarepipe-demo")
SYNTHETIC_PERIOD = timedelta(days=91)
LONGEST_SYNTHETIC_PERIOD = timedelta(days=1500)
ARCHIVE_PERIOD = timedelta(days=365)

DRILL_PERIOD = timedelta(days=2)
LONGEST_DRILL = timedelta(days=31)
#: How long the Sun has been observed when a drill starts, so that its flare history is whole.
_LEAD_IN = timedelta(days=45)
_WATCH_EVERY = timedelta(minutes=5)
#: The watch runs this long after each multiple of five minutes, as its deployment does.
_WATCH_OFFSET = timedelta(minutes=2)
#: By then a flare has had its forecast.
_WATCHED_AFTER_PEAK = timedelta(minutes=20)

FlowName = Literal["daily", "update", "watch"]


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
    return DemoPlan(
        sun, start, end, DEMO_HOME / (f"{name}-{start:%F}-{end:%F}" if chosen else name)
    )


def _whole_days(start: datetime, end: datetime) -> Span:
    start, end = period_with_records(start, end)
    return period_with_records(times.floor_day(start), times.floor_day(end))


@dataclass(frozen=True)
class DrillPlan:
    sun: Sun
    start: datetime
    end: datetime
    #: The hours from one update to the next.
    every_hours: int
    #: When JSOC is down.
    outage: Span

    def runs(self, watch_class: str) -> list[tuple[datetime, FlowName]]:
        """Each run with its time, in order. Of the watch, only those that can have news of note.

        Those are the last before each issue, and all during a flare of the class or above.
        """
        runs: set[tuple[datetime, FlowName]] = set()
        for day in times.each_day(self.start, self.end):
            for hour in range(0, 24, self.every_hours):
                due = day + timedelta(hours=hour)
                runs.add((due, "update" if hour else "daily"))
                runs.add((due - _WATCH_EVERY + _WATCH_OFFSET, "watch"))
        big = self.sun.flares.filter(
            class_flux(pl.col("goes_class")) >= flux_of(watch_class),
            pl.col("peak").is_between(self.start, self.end),
        )
        for start, peak in big.select("start", "peak").rows():
            time = start + (times.floor_day(start) + _WATCH_OFFSET - start) % _WATCH_EVERY
            while time <= peak + _WATCHED_AFTER_PEAK:
                runs.add((time, "watch"))
                time += _WATCH_EVERY
        return sorted(run for run in runs if self.start <= run[0] < self.end)


def plan_drill(
    archive: Path | None,
    start: datetime | None,
    end: datetime | None,
    *,
    every_hours: int = 1,
    outage_hours: int = 8,
) -> DrillPlan:
    """Without a period, the day of the Sun's strongest flare and the next."""
    if end and not start:
        start = end - DRILL_PERIOD
    if start:
        start, end = period_with_records(start, end or start + DRILL_PERIOD)
        if end - start > LONGEST_DRILL:
            raise InputError(f"A drill lasts at most {LONGEST_DRILL.days} days.")
    if archive:
        sun = archived_sun(archive)
    else:
        first = times.floor_day(start) - _LEAD_IN if start else DEFAULT_START
        sun = synthetic_sun(start=first, days=SYNTHETIC_PERIOD.days)
    start = start or _day_of_strongest_flare(sun)
    end = end or start + DRILL_PERIOD
    if start < sun.start or end > sun.end:
        raise InputError(f"{archive} has records only from {sun.start:%F} to {sun.end:%F}.")
    middle = start + (end - start) / 2
    return DrillPlan(sun, start, end, every_hours, (middle, middle + timedelta(hours=outage_hours)))


def _day_of_strongest_flare(sun: Sun) -> datetime:
    last = sun.end - DRILL_PERIOD
    flares = sun.flares.filter(pl.col("start").is_between(sun.start + _LEAD_IN, last))
    strongest = flares.top_k(1, by=class_flux(pl.col("goes_class")))["start"]
    return times.floor_day(next(iter(strongest), last))
