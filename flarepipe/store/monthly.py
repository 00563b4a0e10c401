"""A table that is kept as one Parquet file per UTC month."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from flarepipe import times
from flarepipe.frames import conform
from flarepipe.store.folder import Folder


@dataclass(frozen=True)
class MonthlyTable:
    folder: Folder
    schema: pl.Schema
    #: The column whose month names a row's file.
    time: str
    #: Whether a damaged file reads as empty, and so is overwritten.
    disposable: bool = False

    def read_month(self, month: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """A month's rows in the schema, or in some of its columns. Empty if it has no file."""
        schema = pl.Schema({name: self.schema[name] for name in columns or self.schema})
        rows = self.folder.read_frame(f"{month}.parquet", columns, disposable=self.disposable)
        if rows is None:
            return schema.to_frame()
        return rows if rows.schema == schema else conform(rows, schema)

    def read(
        self, start: datetime, end: datetime, columns: Sequence[str] | None = None
    ) -> pl.DataFrame:
        """The rows whose time lies in ``[start, end)``, month after month."""
        inside = pl.col(self.time).is_between(start, end, closed="left")
        months = (self.read_month(m, columns) for m in times.months_between(start, end))
        empty = self.schema.to_frame().select(columns or pl.all())
        return pl.concat([empty, *(rows.filter(inside) for rows in months)])

    def merge(
        self, rows: pl.DataFrame, combine: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame]
    ) -> int:
        """Make each month ``combine(stored, arriving)``, and return by how many rows they grew.

        A month that this leaves as it was is not written. The caller holds the table's lock.
        """
        added = 0
        for (first,), arriving in sorted(rows.group_by(pl.col(self.time).dt.truncate("1mo"))):
            stored = self.read_month(month := times.month_name(first))
            if not (merged := combine(stored, arriving)).equals(stored):
                self.folder.write_frame(f"{month}.parquet", merged)
            added += merged.height - stored.height
        return added
