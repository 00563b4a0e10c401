"""From the fields that any source gives to checked flares."""

from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from enum import IntEnum

import polars as pl

from flarepipe import times
from flarepipe.flares.classes import class_flux, on_both_scales, tidy_class
from flarepipe.frames import UTC_TIME, completed
from flarepipe.numbering import full_number
from flarepipe.tables import FAULT, LINE, is_blank
from flarepipe.tables.numbers import ungrouped
from flarepipe.times import DAY, HOUR


class Rank(IntEnum):
    """The precedence of sources: for each field of a flare, the lowest that has it wins."""

    FINAL_REPORT = 1
    SWPC_LIVE = 2
    EARLY_REPORT = 3
    HEK_SWPC = 4
    LIST = 5
    REPROCESSED_LIST = 6
    HEK_SSW = 7
    SSW_LIST = 8
    AUTOMATIC = 9


@dataclass(frozen=True, slots=True)
class Row:
    """A flare as one source gives it."""

    start: datetime
    peak: datetime | None
    end: datetime | None
    goes_class: str
    satellite: int | None
    noaa_ar: int | None
    latitude: float | None
    longitude: float | None
    flux_reported: float
    flux_modern: float
    rank: int
    revised_at: datetime | None


#: What ``check`` takes. A column that is absent counts as null.
RAW = pl.Schema(
    {
        "start": UTC_TIME,
        "peak": UTC_TIME,
        "end": UTC_TIME,
        "goes_class": pl.String(),
        "satellite": pl.String(),
        "noaa_ar": pl.String(),
        "location": pl.String(),  # N18E24
        "latitude": pl.Float64(),
        "longitude": pl.Float64(),
        "true_scale": pl.Boolean(),
        "rank": pl.Int64(),
        "revised_at": UTC_TIME,
        LINE: pl.String(),
        FAULT: pl.String(),
    }
)

NO_CLASS = "no class"
UNKNOWN_SIZE = "a flare without a class"
# The optical class can follow without a space, as in N03W551F.
_LOCATION = r"(?i)^([NS])\s?(\d\d?(?:\.\d+)?)[\s,]*([EW])\s?(\d{1,3}(?:\.\d+)?\b|\d\d)"
_REGION = r"(?i)^(?:NOAA|AR|[\s#])*(\d{1,5})$"
FIRST_GOES_DATA = datetime(1974, 1, 1, tzinfo=UTC)
_LONGEST_RISE, _LONG_RISE = timedelta(hours=18), timedelta(hours=8)
# Times that are out of order by less than this are a slip in one of them.
_SLIP = HOUR


def check(raw: pl.DataFrame) -> pl.DataFrame:
    """The fields of ``Row``, a fault for each row that is no usable flare, and other columns."""
    raw = completed(raw, {name: dtype for name, dtype in RAW.items() if name != LINE})
    start, peak, end, text = (pl.col(name) for name in ("start", "peak", "end", "goes_class"))
    rows = raw.with_columns(
        start=pl.coalesce(start, peak), peak=_possible_peak(), end=_after_start(end)
    ).with_columns(
        # A peak just before the start wins over it, since labels go by the peak.
        start=pl.when(start - peak < _SLIP).then(pl.min_horizontal(start, peak)).otherwise(start)
    )
    fault = (
        pl.when(is_blank(text))
        .then(pl.lit(NO_CLASS))
        .when(tidy_class(text).str.len_chars().fill_null(0) < 2)
        .then("the class is not like M1.5: " + text)
        .when(start.is_null())
        .then(pl.lit("no time"))
        .when(~start.is_between(FIRST_GOES_DATA, times.now()))
        .then("the time is in the future or before GOES: " + start.dt.strftime("%F %R"))
        .when(~peak.is_between(start, start + _LONGEST_RISE))
        .then("the peak is far from the start: " + peak.dt.strftime("%F %R"))
    )
    rows = rows.with_columns(
        pl.coalesce(FAULT, fault),
        *_position(),
        end=pl.when(end.is_between(pl.coalesce(peak, start), start + DAY)).then(end),
        goes_class=tidy_class(text),
        satellite=_satellite(),
        noaa_ar=region_number(pl.col("noaa_ar"), start),
        flux=class_flux(text),
    )
    reported, modern = on_both_scales(
        pl.col("flux"),
        time=start,
        satellite=pl.col("satellite"),
        true_scale=pl.col("true_scale").fill_null(False),
    )
    return rows.with_columns(flux_reported=reported, flux_modern=modern)


def to_rows(checked: pl.DataFrame) -> list[Row]:
    return [Row(*values) for values in checked.select(f.name for f in fields(Row)).iter_rows()]


def mark_unknown_sizes(checked: pl.DataFrame) -> pl.DataFrame:
    """Give ``UNKNOWN_SIZE`` to each row that has a time and no class, and repeats no sound row."""
    sound = pl.col(FAULT).is_null()
    repeats = pl.any_horizontal(
        pl.col(name).is_not_null() & sound.any().over(name) for name in ("start", "peak")
    )
    unknown = (pl.col(FAULT) == NO_CLASS) & pl.col("start").is_not_null() & ~repeats
    return checked.with_columns(
        pl.when(unknown).then(pl.lit(UNKNOWN_SIZE)).otherwise(FAULT).alias(FAULT)
    )


def spoils_coverage() -> pl.Expr:
    """True for a row that may be a real flare and cannot be used, so that its day is unknown."""
    return (pl.col(FAULT) != NO_CLASS).fill_null(False)


def region_number(text: pl.Expr, time: pl.Expr) -> pl.Expr:
    """The full NOAA number of ``2192``, ``AR 12192`` or ``12,192``; null for 0 and other text."""
    number = ungrouped(text).str.extract(_REGION).cast(pl.Int32, strict=False)
    return pl.when(number > 0).then(full_number(number, time))


def unreadable_region(text: pl.Expr) -> pl.Expr:
    """True for text that is neither a region number nor one of the ways of saying 'none'."""
    none = (
        is_blank(text) | text.str.contains(_LOCATION) | text.str.contains(r"^(-\d+|0+)([.,]0+)?$")
    )
    return ~none & region_number(text, pl.lit(FIRST_GOES_DATA)).is_null()


def _after_start(time: pl.Expr) -> pl.Expr:
    """Mend a date that is one day off: lists miss the roll past midnight, or add one too many."""
    start = pl.col("start")
    mended = (
        pl.when(other.is_between(start, start + _LONGEST_RISE)).then(other)
        for other in (time + DAY, time - DAY)
    )
    return pl.coalesce(*mended, time)


def _possible_peak() -> pl.Expr:
    """The peak with its date mended, or null where the start and the end rule it out."""
    start, given = pl.col("start"), pl.col("peak")
    peak, end = _after_start(given), _after_start(pl.col("end"))
    rise = peak - start
    # Some lists write midnight for a peak that they lack.
    as_written = (peak == given) & (peak != peak.dt.truncate("1d"))
    ruled_out = (
        pl.when(end.is_between(start, start + DAY))
        # After an ordinary rise, the end is as likely to be the wrong one.
        .then(
            ~peak.is_between(start - _SLIP, end + _SLIP)
            & ~(as_written & rise.is_between(timedelta(), _LONG_RISE))
        )
        .otherwise(~as_written & (rise > _LONG_RISE))
    )
    # A peak that is days away puts the start's date in doubt too, and ``check`` rejects the row.
    return pl.when(ruled_out & (rise.abs() < 2 * DAY)).then(None).otherwise(peak)


def _satellite() -> pl.Expr:
    text = pl.col("satellite").str.extract(r"(?i)^(?:GO?|GOES)?[-_ ]?(\d\d?)(?:[.,]0)?$")
    number = text.cast(pl.Int32, strict=False)
    return pl.when(number > 0).then(number)


def _position() -> tuple[pl.Expr, pl.Expr]:
    """Latitude and longitude, from their own columns or from a location such as ``N18E24``."""

    def degrees(group: int, negative: str) -> pl.Expr:
        side, value = (pl.col("location").str.extract(_LOCATION, n) for n in (group, group + 1))
        sign = pl.when(side.str.to_uppercase() == negative).then(-1).otherwise(1)
        number = value.cast(pl.Float64, strict=False)
        return pl.when(number == 0).then(0.0).otherwise(sign * number)

    latitude = pl.coalesce("latitude", degrees(1, "S"))
    longitude = pl.coalesce("longitude", degrees(3, "E"))
    # HEK writes 0, 0 for a flare without a position.
    real = (latitude.abs() <= 90) & (longitude.abs() <= 180) & ((latitude != 0) | (longitude != 0))
    return (
        pl.when(real).then(latitude).alias("latitude"),
        pl.when(real).then(longitude).alias("longitude"),
    )
