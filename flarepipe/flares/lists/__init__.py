"""A user's flare list, from its file to an account of each day."""

from pathlib import Path

import polars as pl

from flarepipe import tables
from flarepipe.flares import rows
from flarepipe.flares.days import SourceDay
from flarepipe.flares.lists import cells, formats
from flarepipe.flares.lists.columns import ListOptions, list_layout
from flarepipe.flares.lists.coverage import daily_accounts
from flarepipe.tables import Tally
from flarepipe.tables.dates import as_text

__all__ = ["MAX_ROWS", "ListOptions", "read_list"]

MAX_ROWS = 300_000


def read_list(path: Path, options: ListOptions, tally: Tally) -> list[SourceDay]:
    """What the list says of each day. ``tally`` gains its rejected rows and how it was read."""
    notes = tally.notes
    table = formats.read_ngdc_report(path, MAX_ROWS, notes)
    if table is None:
        table = tables.read_table(path, list_layout(options.columns), MAX_ROWS, notes)
    table = table.with_columns(pl.col(pl.String).str.normalize("NFKC"))
    science_quality = "irradiance" in table or "phase" in table
    if "phase" in table and "peak" in table:
        table = formats.from_goes_r_summary(table)
    words = ("goes_class", "noaa_ar", "satellite", "location", "method", "type")
    table = table.with_columns(as_text(table[name]) for name in words if name in table)
    table = cells.read_times(table, options.date_order)
    if "type" in table and "XRA" in table["type"]:
        table = formats.from_swpc_events(table, notes)
    table = cells.read_positions(cells.read_classes(table, notes), notes)
    reprocessed = options.scale == "modern" if options.scale else science_quality
    if reprocessed:
        notes.append("Its classes are taken to be on the modern scale already.")
    checked = rows.check(table.with_columns(rank=_rank(table, reprocessed), true_scale=reprocessed))
    notes += _losses(table, checked)
    if "method" in table:
        # HEK also has flares from detectors that see no X-rays, and so never give a class.
        gives_classes = pl.col("flux").is_not_null().any().over("method")
        checked = checked.with_columns(start=pl.when(gives_classes).then("start"))
    checked = rows.mark_unknown_sizes(checked)
    flares = tally.keep_sound(checked)
    tally.require_readable(rows.NO_CLASS, rows.UNKNOWN_SIZE)
    return daily_accounts(path, checked, flares, options, notes)


def _losses(table: pl.DataFrame, checked: pl.DataFrame) -> list[str]:
    """Notes on the fields that a list lacks, and on the values that the checks could not use."""
    notes = [
        f"It has no {what} column that is known{effect}; --column {name}=NAME names one."
        for name, what, effect in (
            ("noaa_ar", "region", ""),
            ("peak", "peak", ", so peaks are estimated"),
        )
        if name not in table
    ]
    unusable = {
        "noaa_ar": (rows.unreadable_region(pl.col("noaa_ar")), "regions are not one NOAA number"),
        "location": (
            pl.col("location").str.contains("[1-9]") & checked["latitude"].is_null(),
            "positions are not like N18E24",
        ),
        "peak": (
            pl.col("peak").is_not_null() & checked["peak"].is_null(),
            "peaks do not fit their start and end",
        ),
    }
    for name, (lost, cause) in unusable.items():
        if name in table and (odd := table.filter(lost)).height:
            notes.append(
                f"{odd.height:,} {cause} and are left unknown "
                f"(first at line {odd[tables.LINE][0]}: {str(odd[name][0])[:40]!r})."
            )
    return notes


def _rank(table: pl.DataFrame, reprocessed: bool) -> pl.Expr:
    ssw = (
        pl.col("method").str.contains("(?i)ssw")
        if "method" in table
        else pl.lit("ssw_name" in table)
    )
    other = rows.Rank.REPROCESSED_LIST if reprocessed else rows.Rank.LIST
    return pl.when(ssw).then(rows.Rank.SSW_LIST.value).otherwise(other.value)
