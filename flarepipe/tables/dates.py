"""Dates and times of day in their many spellings. An ambiguous one is never guessed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Literal, get_args

import polars as pl
from dateutil import parser, tz

from flarepipe import times
from flarepipe.errors import InputError
from flarepipe.frames import UTC_TIME
from flarepipe.tables.reading import LINE

DateOrder = Literal["dmy", "mdy", "ymd"]
DATE_ORDER_REMEDY = "Say which with --date-order, or write dates as 2014-10-24."

_YEAR_FIRST = r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)\.?(?:[T_ ,]+|$)"
_YEAR_LAST = r"^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)\b"
_UTC_SUFFIX = r"(?i)[ _]?(Z|UTC?|GMT|TAI|\+00:?00)$"
# With SWPC's marks for after, before and uncertain.
_CLOCK = r"(?i)^[ABU]?(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*(?:([AP])\.?M\.?)?$"
_CLOCK_WITHOUT_COLONS = r"(\d{4}(?:-\d\d?-\d\d?)? \d\d)[-.](\d\d)(?:[-.](\d\d))?$"
_DIGITS = r"(?i)^[ABU]?(\d{1,6})(?:[.,]0)?$"


class TimeReader:
    """Reads the batches of one file, whose dates share one order of day and month."""

    def __init__(
        self, order: DateOrder | None = None, remedy: str = "Write dates as 2014-10-24."
    ) -> None:
        self._order = order
        self._remedy = remedy

    def read(self, table: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """The table with these columns as UTC times, or null where a value is no full date.

        A time without a zone is taken as UTC. So is one marked TAI: the caller converts it.
        """
        typed = [name for name in columns if table.schema[name] in (pl.Datetime, pl.Date)]
        text = [name for name in columns if name not in typed]
        table = table.with_columns(
            *(_as_utc(table[name]) for name in typed), *(as_text(table[name]) for name in text)
        )
        if not text:
            return table
        values = pl.concat(table.select(LINE, value=name) for name in text).drop_nulls()
        values = values.unique("value", keep="first", maintain_order=True)
        parsed = _parse(self._year_first(values), self._order)
        return table.with_columns(
            pl.col(name).replace_strict(
                values["value"], parsed, default=None, return_dtype=UTC_TIME
            )
            if values.height
            else pl.lit(None, UTC_TIME).alias(name)
            for name in text
        )

    def _year_first(self, values: pl.DataFrame) -> pl.Series:
        """Rewrite dates such as 24/10/2014, in the only order that fits the whole file."""
        value = pl.col("value")
        unordered = values.filter(value.str.contains(_YEAR_LAST))
        if unordered.is_empty():
            return values["value"]
        order = self._order or self._only_order(unordered)
        rest = value.str.replace(_YEAR_LAST, "")
        rewritten = _date(value, order).dt.strftime("%Y-%m-%d") + rest
        return values.select(
            pl.when(value.str.contains(_YEAR_LAST)).then(rewritten).otherwise(value)
        ).to_series()

    def _only_order(self, values: pl.DataFrame) -> DateOrder:
        """The order that fits the most dates. Refuses dates that two orders read differently."""
        value = pl.col("value")
        orders: list[DateOrder] = list(get_args(DateOrder))
        dates = values.with_columns(_date(value, order).alias(order) for order in orders)
        orders.sort(key=lambda order: dates[order].null_count())
        best = orders[0]
        # Nobody who writes dots puts the month first.
        if best != "dmy" or values["value"].str.extract(_YEAR_LAST, 2).ne(".").any():
            for other in orders[1:]:
                tied = dates[other].null_count() == dates[best].null_count()
                doubt = pl.col(best).ne_missing(pl.col(other)) if tied else pl.col(best).is_null()
                if (found := dates.filter(doubt & pl.col(other).is_not_null())).height:
                    raise InputError(
                        f"the order of day, month and year in {found['value'][0][:40]!r} on line "
                        f"{found[LINE][0]} is ambiguous: the file has dates that fit {best} and "
                        f"dates that fit {other}. {self._remedy}"
                    )
        if dates[best].null_count() < dates[orders[1]].null_count():
            self._order = best
        return best


def as_text(values: pl.Series) -> pl.Series:
    """A column of any simple type as text, with whole numbers written without ``.0``."""
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Duration):
        raise InputError(f"the column for {values.name} has the type {values.dtype}.")
    text = values.cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text


def time_of_day(text: pl.Expr) -> pl.Expr:
    """The time since midnight of ``16:01``, ``4:01:00 PM``, ``1601`` or ``160100``, or null."""
    text = text.str.replace(_UTC_SUFFIX, "")
    digits = text.str.extract(_DIGITS)
    # Leading zeros get lost, so only the whole column shows whether 1000 is 10:00 or 00:10:00.
    with_seconds = (digits.str.len_chars() > 4).mean() > 0.5
    padded = pl.when(with_seconds).then(digits.str.zfill(6)).otherwise(digits.str.zfill(4) + "00")
    text = pl.coalesce(padded.str.replace(r"^(\d\d)(\d\d)(\d\d)$", "$1:$2:$3"), text)
    hour, minute, second = (
        text.str.extract(_CLOCK, n).cast(pl.Int32, strict=False) for n in (1, 2, 3)
    )
    half = text.str.extract(_CLOCK, 4).str.to_uppercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "P"))
    valid = (minute < 60) & (second.fill_null(0) <= 60) & (hour * 60 + minute <= 24 * 60)
    return pl.when(valid).then(pl.duration(hours=hour, minutes=minute, seconds=second.fill_null(0)))


def _as_utc(values: pl.Series) -> pl.Series:
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return values.dt.convert_time_zone("UTC").dt.cast_time_unit("us")
    return values.cast(pl.Datetime("us")).dt.replace_time_zone("UTC")


def _date(text: pl.Expr, order: DateOrder) -> pl.Expr:
    """The date that a value starts with, read in this order; null if impossible or years away."""
    parts = dict(zip(order, (text.str.extract(_YEAR_LAST, n) for n in (1, 3, 4)), strict=True))
    date = pl.format("{}-{}-{}", parts["y"], parts["m"], parts["d"]).str
    digits = parts["y"].str.len_chars()
    parsed = (
        pl.when(digits == 4)
        .then(date.to_date("%Y-%m-%d", strict=False))
        .when((digits == 2) & (parts["d"].str.len_chars() <= 2))
        .then(date.to_date("%y-%m-%d", strict=False))
    )
    return pl.when(parsed.dt.year() <= times.now().year + 1).then(parsed)


def _parse(text: pl.Series, order: DateOrder | None) -> pl.Series:
    """The common spellings are read by polars, and the rest one by one by dateutil."""
    text = text.str.replace(r"^(\d{4})(\d\d)(\d\d)(?:[.,]0$|\b)", "$1-$2-$3")
    text = text.str.replace(_YEAR_FIRST, "$1-$2-$3 ").str.replace(r"(:\d\d),(\d)", "$1.$2")
    text = text.str.replace(_UTC_SUFFIX, "").str.strip_chars()
    # As in file names. dateutil would take the minutes for a time zone's offset.
    text = text.str.replace(_CLOCK_WITHOUT_COLONS, "$1:$2:$3").str.strip_suffix(":")
    parsed = pl.repeat(None, len(text), dtype=UTC_TIME, eager=True)
    iso = text.str.contains(r"^\d{4}-\d")
    for form in "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d":
        if len(rest := (parsed.is_null() & iso).arg_true()):
            read = text[rest].str.to_datetime(form, time_unit="us", time_zone="UTC", strict=False)
            parsed.scatter(rest, read)
    dated = iso | text.str.contains(r"^(19|20)\d{6}(T|\d{4})|[A-Za-z]{3}")
    if len(rest := (parsed.is_null() & dated & (text.str.len_chars() < 60)).arg_true()):
        spelling = parser.parserinfo(yearfirst=order == "ymd")
        parsed.scatter(
            rest, pl.Series([_parse_one(t, spelling) for t in text[rest]], dtype=UTC_TIME)
        )
    return parsed


def _parse_one(text: str, spelling: parser.parserinfo) -> datetime | None:
    # dateutil gives UTC+2 the POSIX meaning, two hours behind UTC.
    text = re.sub(r"(?:UTC|GMT)(?=[+-]\d)", "", text)
    with suppress(ValueError, OverflowError):
        # A date that lacks a part takes it from the default, and then these two differ.
        first, second = (
            times.as_utc(
                parser.parse(text, spelling, default=datetime(*day, tzinfo=UTC), tzinfos=_zone)
            )
            for day in ((2000, 1, 1), (2004, 3, 2))
        )
        if first == second:
            return first
    return None


def _zone(name: str | None, offset_seconds: int | None) -> tzinfo:
    if name and offset_seconds is None:
        raise ValueError("an abbreviation such as CST does not say which zone is meant")
    return tz.tzoffset(None, offset_seconds or 0)
