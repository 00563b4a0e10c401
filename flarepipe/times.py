"""UTC instants and calendar months."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from flarepipe.errors import InputError

SECOND, MINUTE = timedelta(seconds=1), timedelta(minutes=1)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
HOUR_SECONDS, DAY_SECONDS = 3600, 86400
#: A start and an end.
Span = tuple[datetime, datetime]
FILE_STAMP = "%Y%m%dT%H%M%SZ"


_shift = timedelta()


def now() -> datetime:
    return datetime.now(UTC) + _shift


@contextmanager
def running_from(instant: datetime) -> Iterator[None]:
    """Inside the block, ``now`` in this process is a clock that started at the given instant."""
    global _shift
    before, _shift = _shift, instant - datetime.now(UTC)
    try:
        yield
    finally:
        _shift = before


def as_utc(time: datetime | str) -> datetime:
    """An aware UTC time. Text is ISO 8601, and a time without a zone is taken as UTC."""
    if isinstance(time, str):
        try:
            time = datetime.fromisoformat(time.strip())
        except ValueError:
            raise InputError(
                f"{time!r} is not a time. Write it as 2014-10-24 or 2014-10-24T06:00 (UTC)."
            ) from None
    if not 1900 <= time.year < 3000:
        raise InputError(f"The year {time.year} is out of range: use one from 1900 to 2999.")
    return time.replace(tzinfo=UTC) if time.tzinfo is None else time.astimezone(UTC)


def readable(value: object) -> datetime | None:
    """The time in a field of a reply. None for SWPC's ``Unk``, and all else that is no time."""
    try:
        return as_utc(str(value))
    except (InputError, OverflowError):
        return None


def from_seconds(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def floor_day(time: datetime) -> datetime:
    return time.replace(hour=0, minute=0, second=0, microsecond=0)


def month_name(time: datetime) -> str:
    return f"{time.year:04d}-{time.month:02d}"


def month_bounds(name: str) -> Span:
    """The start of a month named ``YYYY-MM``, and the start of the next."""
    start = as_utc(f"{name}-01")
    return start, (start + timedelta(days=31)).replace(day=1)


def next_month(name: str) -> str:
    return month_name(month_bounds(name)[1])


def months_between(start: datetime, end: datetime) -> list[str]:
    """The names of the months that overlap ``[start, end)``."""
    names = []
    while start < end:
        names.append(month_name(start))
        start = month_bounds(names[-1])[1]
    return names


def each_day(start: datetime, end: datetime) -> list[datetime]:
    """The starts of the days that overlap ``[start, end)``."""
    first = floor_day(start)
    return [first + n * DAY for n in range(-((first - end) // DAY))] if start < end else []


def past_part(start: datetime, end: datetime, first: datetime, refusal: str) -> Span:
    """The part of a period from ``first`` to the present. Raises ``refusal`` if there is none."""
    if start >= end:
        raise InputError("The start must be before the end, which is excluded.")
    if end <= first or start >= now():
        raise InputError(refusal)
    return max(start, first), min(end, now())


def file_stamp(time: datetime) -> str:
    """A time as it stands in file names."""
    return time.strftime(FILE_STAMP)


def duration(span: timedelta) -> str:
    """A length of time in the unit that suits it, such as ``3.5 hours``."""
    hours = span / HOUR
    if abs(hours) < 1.5:
        return f"{hours * 60:.0f} minutes"
    return f"{hours:.1f} hours" if abs(hours) < 47 else f"{hours / 24:,.1f} days"
