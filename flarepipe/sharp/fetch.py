"""Fetching SHARP records from JSOC into the store: only days that are missing or may change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from itertools import groupby

import polars as pl

from flarepipe import times
from flarepipe.errors import InputError, SourceError
from flarepipe.parameters import LORENTZ_PARAMETERS, SHARP_PARAMETERS, Series
from flarepipe.settings import Settings
from flarepipe.sharp.fetched import FetchedDay, FetchedDays
from flarepipe.sharp.keywords import POSITIONS, to_records
from flarepipe.sharp.records import KEY, newest_time, read_records, write_records
from flarepipe.sources.jsoc import Jsoc, RefusedError
from flarepipe.sources.outcomes import recording_outcome
from flarepipe.store import Store
from flarepipe.tai import utc_to_tai
from flarepipe.times import DAY, Span

FIRST_RECORD_DAY = datetime(2010, 5, 1, tzinfo=UTC)
#: The longest break in near-real-time fetching that is made up for unasked.
CATCH_UP = timedelta(days=120)
_REQUEST_HOURS = (168, 96, 48, 24, 12, 6, 3, 1)


@dataclass(frozen=True)
class _Feed:
    name: str
    jsoc_series: str
    keywords: Sequence[str]
    series: Series
    #: A day with records is settled once JSOC has published records this much later,
    revised_for: timedelta
    #: and any day at this age. Both outlast the usual delays, since JSOC can stall for weeks.
    final_after: timedelta
    #: A column that is set in each stored record that this feed has filled.
    filled_column: str = "time"


_SHARP = ("DATE", "QUALITY", "NOAA_ARS", *POSITIONS, *SHARP_PARAMETERS)
_FEEDS = {
    "definitive": _Feed(
        "definitive", "hmi.sharp_cea_720s", _SHARP, "definitive", 45 * DAY, 365 * DAY
    ),
    "nrt": _Feed("nrt", "hmi.sharp_cea_720s_nrt", _SHARP, "nrt", DAY, 14 * DAY),
}
_LORENTZ = _Feed(
    "lorentz", "cgem.lorentz", LORENTZ_PARAMETERS, "definitive", 90 * DAY, 365 * DAY, "TOTBSQ"
)


@dataclass
class Fetched:
    days: int = 0
    records: int = 0
    #: Records that were new, or differed from the stored ones.
    changed: int = 0

    def __add__(self, other: "Fetched") -> "Fetched":
        return Fetched(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def __str__(self) -> str:
        return (
            f"{self.days:,} days fetched, {self.records:,} records, {self.changed:,} new or revised"
        )


def fetch_sharp(
    store: Store, settings: Settings, start: datetime, end: datetime, series: Series = "definitive"
) -> Fetched:
    """Fetch the whole TAI days that overlap ``[start, end)``."""
    return _fetch(store, settings, _FEEDS[series], _days(start, end))


def fetch_lorentz(store: Store, settings: Settings, start: datetime, end: datetime) -> Fetched:
    """Add the Lorentz-force parameters to the definitive records that are stored."""
    return _fetch(store, settings, _LORENTZ, _days(start, end))


def fetch_recent(store: Store, settings: Settings, start: datetime, end: datetime) -> Fetched:
    """Fetch near-real-time records of the period, and whatever an outage before it left out."""
    recent = _days(end - CATCH_UP, end)
    first = min([start.date(), *FetchedDays(store, "nrt").read(recent)])
    return _fetch(store, settings, _FEEDS["nrt"], [day for day in recent if day >= first])


def reopen_empty_days(store: Store, *, only_nrt: bool = False) -> None:
    """Have recent days without records asked for again: a clock that is ahead settles them."""
    today = times.now().date()
    for feed in [_FEEDS["nrt"]] if only_nrt else [*_FEEDS.values(), _LORENTZ]:
        since = today - feed.final_after - CATCH_UP
        FetchedDays(store, feed.name).reopen(since, today, feed.revised_for)


def period_with_records(start: datetime, end: datetime) -> Span:
    refusal = f"SHARP records run from {FIRST_RECORD_DAY:%F} to the present."
    return times.past_part(start, end, FIRST_RECORD_DAY, refusal)


def _days(start: datetime, end: datetime) -> list[date]:
    return [day.date() for day in times.each_day(*period_with_records(start, end))]


def _fetch(store: Store, settings: Settings, feed: _Feed, days: list[date]) -> Fetched:
    # Newest first: forecasts need those days most, and they show how far JSOC has published.
    by_month = (sorted(group) for _, group in groupby(reversed(days), lambda day: day.month))
    months = [wanted for month in by_month if (wanted := _due_days(store, feed, month))]
    total = Fetched()
    if not months:
        return total
    with recording_outcome(store, f"JSOC {feed.name}"), ThreadPoolExecutor(1) as parser:
        jsoc = Jsoc(settings, feed.jsoc_series, feed.keywords, lambda: _turn(store))
        jsoc.check_series()
        download = _Download(jsoc, parser)
        for month in months:
            try:
                download.get(month)
            finally:
                total += _keep(store, feed, *download.take())
    return total


def _due_days(store: Store, feed: _Feed, days: list[date]) -> list[date]:
    """Days that are not settled, or whose records are gone, as with a damaged file deleted."""
    entries = FetchedDays(store, feed.name).read(days)
    settled = {day: entry.records for day, entry in entries.items() if entry.settled}
    if not settled:
        return days
    held = _count_by_day(feed, _stored(store, feed, days))
    return [day for day in days if day not in settled or held[day] < settled[day]]


def _stored(store: Store, feed: _Feed, days: list[date]) -> pl.DataFrame:
    # Midnight TAI is half a minute before midnight UTC.
    start = times.as_utc(str(days[0])) - timedelta(minutes=1)
    end = times.as_utc(str(days[-1])) + DAY
    return read_records(store, feed.series, start, end, columns=[feed.filled_column])


def _count_by_day(feed: _Feed, records: pl.DataFrame) -> Counter[date]:
    keys = records.select(KEY).filter(records[feed.filled_column].is_not_null()).unique()
    days = utc_to_tai(keys["time"]).dt.date()
    return Counter(dict(days.value_counts().rows()))


@contextmanager
def _turn(store: Store) -> Iterator[None]:
    """Wait for the one connection to JSOC that all users of the store share."""
    with ExitStack() as stack:
        # Waiting inside a second lock keeps a busy backfill from jumping the queue.
        with store.lock("jsoc-queue"):
            stack.enter_context(store.lock("jsoc"))
        yield


class _Download:
    """Asks for up to a week at a time, and for less from the first failure on."""

    def __init__(self, jsoc: Jsoc, parser: Executor) -> None:
        self._jsoc = jsoc
        self._parser = parser
        self._hours = _REQUEST_HOURS[0]
        self._frames: list[Future[pl.DataFrame]] = []
        self._days: list[date] = []

    def get(self, days: list[date]) -> None:
        for _, run in groupby(enumerate(days), lambda pair: pair[1].toordinal() - pair[0]):
            self._get_adjoining([day for _, day in run])

    def take(self) -> tuple[list[pl.DataFrame], list[date]]:
        """The records received since the last call, and the days received in full."""
        taken = [frame.result() for frame in self._frames], self._days
        self._frames, self._days = [], []
        return taken

    def _get_adjoining(self, days: list[date]) -> None:
        start_tai, done = datetime.combine(days[0], time()), 0
        while hours := min(self._hours, 24 * len(days) - done):
            first = start_tai + timedelta(hours=done)
            try:
                table = self._jsoc.keywords(first, hours, partial(_check_times, first, hours))
            except SourceError as error:
                if hours <= (1 if isinstance(error, RefusedError) else 24):
                    raise
                self._hours = next(size for size in _REQUEST_HOURS if size < hours)
            else:
                # Parsed while the next request is under way.
                self._frames.append(self._parser.submit(to_records, table))
                self._days += days[done // 24 : (done + hours) // 24]
                done += hours


def _check_times(start_tai: datetime, hours: int, table: pl.DataFrame) -> None:
    try:
        tai = utc_to_tai(to_records(table["HARPNUM", "T_REC"])["time"])
    except InputError as error:
        raise ValueError(error) from error
    if not tai.is_between(start_tai, start_tai + timedelta(hours=hours)).all():
        raise ValueError("the reply holds records of another period")


def _keep(store: Store, feed: _Feed, frames: list[pl.DataFrame], days: list[date]) -> Fetched:
    """Store the records of one month's days, and note the days as fetched."""
    if not days:
        return Fetched()
    records = pl.concat(frames)
    published = _count_by_day(feed, records)
    if feed is _LORENTZ:
        records = records.join(_stored(store, feed, days), KEY, "semi")
    else:
        records = records.with_columns(fetched_at=times.now())
    changed = write_records(store, feed.series, records)

    today, newest = times.now().date(), newest_time(store, feed.series) or FIRST_RECORD_DAY

    def entry(day: date) -> FetchedDay:
        past_revision = published[day] > 0 and newest.date() > day + feed.revised_for
        return FetchedDay(published[day], past_revision or today > day + feed.final_after)

    FetchedDays(store, feed.name).record({day: entry(day) for day in days})
    return Fetched(len(days), records.height, changed)
