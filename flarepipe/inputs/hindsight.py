"""What became known only after an issue time. It serves outcomes, and never features."""

import polars as pl

from flarepipe.dataset.labels import NUMBERING_DELAY, eventual_numbers
from flarepipe.inputs.delays import GAP
from flarepipe.parameters import Series
from flarepipe.sharp.records import read_records
from flarepipe.store import Store


def in_hindsight(store: Store, rows: pl.DataFrame, series: Series) -> pl.DataFrame:
    """Region rows with the numbers that live patches gained soon after."""
    if series != "nrt":
        return rows
    rows = rows.with_columns(cutoff=pl.col("issue_time") - GAP)
    first, last = rows.select(pl.min("cutoff"), last=pl.max("cutoff")).row(0)
    records = read_records(store, "nrt", first, last + NUMBERING_DELAY, columns=["noaa_ars"])
    return rows.with_columns(noaa_ars=eventual_numbers(rows, records, "cutoff"))
