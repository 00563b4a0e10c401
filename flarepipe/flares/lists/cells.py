"""Times, classes and positions as flare lists spell them, turned into what the checks take."""

import polars as pl

from flarepipe import tables
from flarepipe.errors import InputError
from flarepipe.flares import classes
from flarepipe.tables import FAULT
from flarepipe.tables.dates import DATE_ORDER_REMEDY, as_text, time_of_day

_TIMES = ("start", "peak", "end")
_NUMBER = r"([-+]?\d+(?:\.\d*)?)"
_PAIR = rf"^(?:POINT ?)?[(\[]\s*{_NUMBER}[,\s]+{_NUMBER}\s*[)\]]$"
# SSW's list has the region after the position: S12W34 ( 2192 ).
_REGION_IN_LOCATION = r"\(\s*(\d{4,5})\s*\)"
# Of a column in Stonyhurst degrees, only typing errors are out of range.
_MOST_OUT_OF_RANGE = 0.2


def read_times(table: pl.DataFrame, order: tables.DateOrder | None) -> pl.DataFrame:
    """The times in UTC, from full ones or from times of day and the row's date or start."""
    given = [name for name in _TIMES if name in table]
    text = table.select(as_text(table[name]) for name in given)
    # SWPC writes slashes for a time that it lacks, and lists put a date before them.
    text = text.select(pl.all().str.replace(r"^.*//:?//(://)?$", ""))
    if "date" in table:
        table = table.with_columns(date=_date_text(table))
    clocks = text.select(time_of_day(pl.col(name)).alias(name) for name in given)
    dated = [name for name in ("date", "revised_at", *given) if name in table]
    lacking = (pl.when(text[n] != "").then(n) for n in given if table.schema[n] == pl.String)
    table = table.with_columns(lacking)
    table = tables.TimeReader(order, DATE_ORDER_REMEDY).read(table, dated)
    day = pl.coalesce(name for name in ("start", "date", "peak") if name in table).dt.truncate("1d")
    table = table.with_columns(pl.coalesce(name, day + clocks[name]) for name in given)

    for name in given[:2]:
        full = table[name].drop_nulls()
        if full.is_empty() and clocks[name].is_not_null().any():
            raise InputError(
                f"its {name} column has times of day and no column has their date. "
                "Name it with --column date=NAME."
            )
        at_midnight = full.len() and (full == full.dt.truncate("1d")).all()
        if at_midnight and (full.len() > 2 or not text[name].str.contains(":").any()):
            raise InputError(f"its {name} column has dates without a time of day.")
    faults = (
        pl.when(pl.col(name).is_null() & ~tables.is_blank(pl.lit(text[name]))).then(
            f"the {name} is not a time such as 2014-10-24 21:41: " + pl.lit(text[name])
        )
        for name in given
        if name != "end"
    )
    return table.with_columns(pl.coalesce(FAULT, *faults))


def _date_text(table: pl.DataFrame) -> pl.Expr:
    """The date column, joined with any year and month, and with six digits parted in pairs."""
    if table.schema["date"].is_temporal():
        return pl.col("date")
    date = pl.lit(as_text(table["date"]))
    if "year" in table and "month" in table:
        year, month = (pl.lit(as_text(table[name])) for name in ("year", "month"))
        joined = pl.format("{}-{}-{}", year, month, date)
        date = pl.when(date.str.len_chars() <= 2).then(joined).otherwise(date)
    return date.str.replace(r"^(\d\d)(\d\d)(\d\d)$", "$1-$2-$3")


def read_classes(table: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Classes such as ``M1.5``, also from a peak flux, from two columns, or from ``M15``."""
    given = pl.col("goes_class")
    text = given
    if split := "class_number" in table:
        joined = given + pl.lit(as_text(table["class_number"]))
        text = pl.coalesce(pl.when(given.str.len_chars() == 1).then(joined), given)
    tidy = text.str.to_uppercase().str.replace_all(r"\s", "")
    tenths = tidy.str.extract(r"^[ABCMX](\d{2,3})(?:\.0)?$").cast(pl.Int64)
    # Only X goes past 9.9, so a list of the likes of C67 and M21 is in tenths.
    mostly = tenths.count() > tidy.str.contains(r"^[ABCMX]\d").sum() / 2
    in_tenths = mostly & (split | (tenths.is_not_null() & ~tidy.str.starts_with("X")).any())
    flux = given.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    read = table.select(
        of_tenths=pl.when(in_tenths).then(classes.class_of_tenths(tidy.str.head(1), tenths)),
        of_flux=classes.class_of_flux(flux),
        text=text,
    )
    if read["of_tenths"].count():
        notes.append("Its classes are read in tenths: M21 is M2.1.")
    if count := read["of_flux"].count():
        notes.append(f"{count:,} classes are worked out from a peak flux in W/m².")
    return table.with_columns(goes_class=read.select(pl.coalesce(pl.all())).to_series())


def read_positions(table: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Latitude and longitude as signed numbers, and the regions that stand in the locations."""
    numbers = tables.NumberReader()
    for name, hemisphere, part, letters, limit in (
        ("latitude", "north_south", 2, "NS", 90),
        ("longitude", "east_west", 1, "WE", 180),
    ):
        if name not in table and "lon_lat" not in table:
            continue
        text = pl.coalesce(_text(table, name), _text(table, "lon_lat").str.extract(_PAIR, part))
        # The hemisphere is a letter in its own column, or on either side of the number.
        mark = rf"(?i)^[{letters}]\s*(\d)|([\d°])\s*[{letters}]$"
        lettered = pl.coalesce(
            pl.when(text.str.contains(mark)).then(text), _text(table, hemisphere)
        )
        side = lettered.str.extract(f"(?i)([{letters}])").str.to_uppercase()
        table = table.with_columns(text.str.replace(mark, "${1}${2}").alias(name), side=side)
        signed = pl.when(side=letters[1]).then(-pl.col(name).abs()).otherwise(name)
        table = numbers.read(table, [name]).with_columns(signed.alias(name))
        # -999 and the like stand for a missing value.
        beyond = table[name].filter(table[name].is_between(-990, 990)).abs() > limit
        if beyond.sum() > max(1, _MOST_OUT_OF_RANGE * beyond.len()):
            notes.append(
                f"Its {name}s go past {limit}°, so are no Stonyhurst ones, and are unused."
            )
            table = table.with_columns(pl.lit(None, pl.Float64).alias(name))
    notes += numbers.notes()
    regions = table.select(_text(table, "location").str.extract(_REGION_IN_LOCATION)).to_series()
    if regions.count():
        given = _text(table, "noaa_ar")
        lacking = tables.is_blank(given) | (given == "0")
        table = table.with_columns(noaa_ar=pl.when(lacking).then(regions).otherwise(given))
    return table


def _text(table: pl.DataFrame, name: str) -> pl.Expr:
    return pl.lit(as_text(table[name]) if name in table else None, pl.String)
