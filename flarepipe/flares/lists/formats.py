"""Published flare lists that are no plain table with a row for each flare."""

import re
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import polars as pl

from flarepipe import tables
from flarepipe.flares import classes, events
from flarepipe.tables import FAULT, LINE
from flarepipe.tables.dates import as_text

# NGDC's code for GOES flares, the date as YYMMDD, two marks, and the start.
_NGDC_LINE = re.compile(r"^\s*31777\d{6}[\d *]{2}\d{4}[ A-Z]", re.M)
#: The first and last character of each field, counted from 1.
_NGDC_FIELDS = {
    "date": (6, 11),
    "start": (14, 17),
    "end": (19, 22),
    "peak": (24, 27),
    "location": (29, 34),
    "goes_class": (60, 63),
    "satellite": (68, 71),
    "noaa_ar": (81, 85),
}
# A summary has its times as seconds from this noon, unless a library has decoded them.
_GOES_R_EPOCH = datetime(2000, 1, 1, 12, tzinfo=UTC)


def read_ngdc_report(path: Path, max_rows: int, notes: list[str]) -> pl.DataFrame | None:
    """NGDC's yearly XRS report, which has fixed columns; None for any other file."""
    with tables.open_text(path) as file:
        if not _NGDC_LINE.search(file.read(4000)):
            return None
        file.seek(0)
        lines = list(islice(iter(lambda: file.readline(1000), ""), max_rows + 1))
    tables.check_rows(len(lines), max_rows)
    places = (f"{name}={first}-{last}" for name, (first, last) in _NGDC_FIELDS.items())
    notes.append(f"It is an XRS report of NGDC's. Characters taken: {', '.join(places)}.")
    line = pl.col("text").str.strip_chars()
    table = (
        pl.DataFrame({"text": lines})
        .with_row_index(LINE, offset=1)
        .filter(line.str.contains(r"^\d|\d{4} \d{4}"))
        .select(
            LINE,
            # Where a line ends within a field, what is left of it would pass for another value.
            *(
                pl.when(line.str.len_chars() >= last - (name == "satellite"))
                .then(line.str.slice(first - 1, last - first + 1).str.strip_chars())
                .replace("", None)
                .alias(name)
                for name, (first, last) in _NGDC_FIELDS.items()
            ),
            pl.lit(None, pl.String).alias(FAULT),
        )
    )
    size = pl.col("goes_class")
    tenths = size.str.slice(1).str.strip_chars().cast(pl.Int64, strict=False)
    return table.with_columns(
        pl.col("peak", "end").replace("9999", None),
        date=pl.col("date").str.to_date("%y%m%d", strict=False),
        goes_class=pl.coalesce(classes.class_of_tenths(size.str.head(1), tenths), size),
    )


def from_goes_r_summary(table: pl.DataFrame) -> pl.DataFrame:
    """A row for each flare of a GOES-R flare summary, which has one for each of its phases."""
    table = table.with_columns(as_text(table["peak"]))
    seconds = pl.lit(tables.NumberReader().read(table, ["peak"])["peak"])
    seconds = pl.when(seconds.is_between(0, 1e10)).then(seconds.round()).cast(pl.Int64)
    counted = (_GOES_R_EPOCH + pl.duration(seconds=seconds)).dt.strftime("%F %T")
    phase = pl.col("phase")

    def at(name: str, column: str = "peak") -> pl.Expr:
        return pl.col(column).filter(phase == f"EVENT_{name}").first()

    flare = pl.col("flare_id") if "flare_id" in table else (phase == "EVENT_START").cum_sum()
    return (
        table.with_columns(peak=pl.coalesce(counted, "peak"))
        .group_by(flare.alias("flare_id"), maintain_order=True)
        .agg(
            pl.col(LINE).first(),
            pl.col(FAULT).drop_nulls().first(),
            start=at("START"),
            peak=at("PEAK"),
            end=at("END"),
            goes_class=at("PEAK", "goes_class"),
        )
    )


def from_swpc_events(table: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """The X-ray flares that SWPC has kept, from its events of all kinds. Times are read already."""
    kept = table.filter(~events.SET_ASIDE) if "status" in table else table
    if {"bin", "start", "peak", "end", "noaa_ar", "location"} <= set(table.columns):
        flares = pl.DataFrame(events.xray_flares(kept.to_dicts()), table.schema)
    else:
        flares = kept.filter(pl.col("type").str.to_uppercase() == "XRA")
    if others := table.height - flares.height:
        notes.append(f"{others:,} other rows are no X-ray flares, or were set aside by SWPC.")
    return flares
