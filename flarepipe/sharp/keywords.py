"""From JSOC's keywords, as text or typed, to the store's columns."""

from collections.abc import Callable

import polars as pl

from flarepipe.errors import InputError
from flarepipe.numbering import full_number, is_short
from flarepipe.parameters import ALL_PARAMETERS
from flarepipe.sharp.records import SCHEMA
from flarepipe.tai import T_REC_FORMAT, tai_to_utc

POSITIONS = {
    "LAT_FWT": "latitude",
    "LON_FWT": "longitude",
    "LAT_MIN": "lat_min",
    "LAT_MAX": "lat_max",
    "LON_MIN": "lon_min",
    "LON_MAX": "lon_max",
}
#: As JSOC's series description words them, which for some is not the unit of the values.
UNITS = {
    "T_REC": "TAI",
    **dict.fromkeys(["USFLUX", "R_VALUE"], "Maxwell"),
    **dict.fromkeys(["MEANGAM", "MEANSHR"], "Degrees"),
    **dict.fromkeys(["MEANGBT", "MEANGBZ", "MEANGBH"], "Gauss/Mm"),
    **dict.fromkeys(["TOTUSJZ", "SAVNCPP"], "Amperes"),
    **dict.fromkeys(["MEANJZH", "TOTUSJH", "ABSNJZH"], "(G^2)/m"),
    **dict.fromkeys(["MEANPOT", "TOTPOT"], "Ergs per cubic centimeter"),
    **dict.fromkeys(POSITIONS, "degree"),
    "MEANJZD": "mA/(m^2)",
    "MEANALP": "1/Mm",
    "SHRGT45": "Percentage of Total",
    "AREA_ACR": "mH",
}
_UNSET_INTEGER = -(2**31)


def to_records(frame: pl.DataFrame) -> pl.DataFrame:
    """The store's columns for the keywords that the frame has; other columns are ignored.

    Anything but a finite number becomes null. HARPNUM and T_REC must be readable in every row.
    """
    if absent := [key for key in ("HARPNUM", "T_REC") if key not in frame.columns]:
        raise InputError(f"SHARP records need the column {' and '.join(absent)}.")
    harpnum = _whole_number(pl.col("HARPNUM"))
    keys = frame.select(
        harpnum=pl.when(harpnum > 0).then(harpnum).cast(pl.Int32, strict=False),
        time=_per_distinct(frame["T_REC"], _utc),
    )
    for keyword, column in zip(("HARPNUM", "T_REC"), keys, strict=True):
        if column.has_nulls():
            row = column.is_null().arg_true()[0]
            raise InputError(
                f"{keyword} is {str(frame[keyword][row])[:40]!r} in record {row + 1}. "
                "Expected a HARPNUM such as 377 and a T_REC such as 2011.02.15_00:00:00_TAI."
            )

    numbers = POSITIONS | {name: name for name in ALL_PARAMETERS}
    numbers = {key: name for key, name in numbers.items() if key in frame}
    columns = [_number(frame[key]).alias(name) for key, name in numbers.items()]
    if "QUALITY" in frame.columns:
        columns.append(quality_flags(pl.col("QUALITY")).alias("quality"))
    if "NOAA_ARS" in frame.columns:
        columns.append(pl.lit(region_lists(frame["NOAA_ARS"], keys["time"])).alias("noaa_ars"))
    if "DATE" in frame.columns:
        columns.append(_iso_time(pl.col("DATE")).dt.replace_time_zone("UTC").alias("computed_at"))
    value = pl.col(list(numbers.values()))
    records = frame.select(*map(pl.lit, keys), *columns).with_columns(
        pl.when(value.is_finite() & (value != _UNSET_INTEGER)).then(value)
    )
    return records.select(name for name in SCHEMA if name in records.columns)


def _text(column: pl.Expr) -> pl.Expr:
    return column.cast(pl.String).str.strip_chars()


def _whole_number(column: pl.Expr) -> pl.Expr:
    return _text(column).str.strip_suffix(".0").cast(pl.Int64, strict=False)


def _number(values: pl.Series) -> pl.Expr:
    column = pl.col(values.name)
    return (column if values.dtype.is_numeric() else _text(column)).cast(pl.Float32, strict=False)


def quality_flags(column: pl.Expr) -> pl.Expr:
    """QUALITY in hexadecimal or decimal, as an integer; null for anything else."""
    text = _text(column)
    hexadecimal = text.str.extract(r"^0[xX]([0-9a-fA-F]{1,8})$").str.to_integer(base=16)
    # An export may hold the flags as a signed 32-bit number.
    return pl.coalesce(hexadecimal, _whole_number(text) & 0xFFFFFFFF)


def _per_distinct(values: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Parse each distinct value once: a slot recurs for every HARP, a region list in every slot."""
    distinct = values.unique().to_frame("value")
    parsed = distinct.with_columns(parsed=parse(distinct["value"]))
    paired = values.to_frame("value").join(parsed, "value", "left", maintain_order="left")
    return paired["parsed"]


def region_lists(values: pl.Series, time: pl.Series) -> pl.Series:
    """Each record's full numbers; none for an unnumbered patch; null where it cannot be told."""
    if isinstance(values.dtype, pl.List):
        values = values.cast(pl.List(pl.String)).list.join(",")
    given = _per_distinct(
        values.cast(pl.String).fill_null("?"),
        lambda texts: pl.Series([_region_list(text) for text in texts], dtype=SCHEMA["noaa_ars"]),
    )
    records = pl.DataFrame({"numbers": given, "time": time}).with_row_index()
    completed = (
        records.filter(is_short(pl.col("numbers").list.first()))
        .explode("numbers", empty_as_null=False)
        .with_columns(numbers=full_number(pl.col("numbers"), pl.col("time")))
        .group_by("index")
        .agg(pl.col("numbers").unique().sort())
    )
    return records.update(completed, on="index")["numbers"] if completed.height else given


def _region_list(text: str) -> list[int] | None:
    words = text.strip("[] ").replace(",", " ").split()
    if [word.upper() for word in words] == ["MISSING"]:
        return []
    words = [word.removesuffix(".0") for word in words]
    if not all(word.isascii() and word.isdigit() and len(word) <= 5 for word in words):
        return None
    return sorted(set(map(int, words)) - {0})


def _iso_time(column: pl.Expr) -> pl.Expr:
    seconds = _text(column).str.slice(0, 19).str.replace(" ", "T", literal=True)
    return seconds.str.to_datetime("%Y-%m-%dT%H:%M:%S", time_unit="us", strict=False)


def _utc(t_rec: pl.Series) -> pl.Series:
    """T_REC is TAI unless it is typed with a zone. Text that names another zone is null."""
    if isinstance(t_rec.dtype, pl.Datetime):
        if t_rec.dtype.time_zone is None:
            return tai_to_utc(t_rec)
        return t_rec.dt.convert_time_zone("UTC").dt.cast_time_unit("us")
    text = _text(pl.lit(t_rec))
    zoneless = text.str.contains(r"^[-0-9]{10}[ T][:0-9]{8}(\.0+)?$")
    tai = pl.coalesce(
        text.str.to_datetime(T_REC_FORMAT, time_unit="us", strict=False),
        _iso_time(pl.when(zoneless).then(text)),
    )
    # JSOC writes an unset time as a date in 4713 BC.
    return tai_to_utc(pl.select(pl.when(tai.dt.year() >= 1972).then(tai)).to_series())
