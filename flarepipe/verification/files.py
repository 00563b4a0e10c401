"""Verified rows in the store: a Parquet file per month of issue, in two folders of one schema.

Automatic updates have the second folder to themselves. Among the others they would make a query
over ``verification/*.parquet`` count each flare 24 times.
"""

from datetime import datetime

import polars as pl

from flarepipe import times
from flarepipe.forecast.schema import AUTOMATIC, PROBABILITIES
from flarepipe.forecast.schema import SCHEMA as FORECAST
from flarepipe.frames import conform
from flarepipe.store import Folder, MonthlyTable, Store

_ADDED = [
    *(f"observed_{letter}" for letter in "cmx"),
    *(
        f"{method}_{name}"
        for method in ("persistence", "climatology", "swpc", "without_swpc")
        for name in PROBABILITIES
    ),
]
SCHEMA = pl.Schema([*FORECAST.items(), *((name, pl.Float64()) for name in _ADDED)])
#: The rows that belong in ``Store.verified_updates``.
IS_AUTOMATIC = pl.col("flags").list.contains(AUTOMATIC).fill_null(False)
_ORDER = "issue_time", "model_id", "mode"


def folders(store: Store) -> tuple[Folder, Folder]:
    return store.verification, store.verified_updates


def read_verified(
    store: Store,
    start: datetime | None = None,
    end: datetime | None = None,
    *,
    automatic: bool = True,
) -> pl.DataFrame:
    """The scored rows that were issued from ``start`` on and whose period was over by ``end``.

    Without ``automatic``, the many rows of automatic updates are not read.
    """
    parts = [SCHEMA.to_frame()]
    for folder in folders(store) if automatic else [store.verification]:
        if months := folder.months():
            first, last = times.month_bounds(min(months))[0], times.month_bounds(max(months))[1]
            period = max(first, start or first), min(last, end or last)
            parts.append(MonthlyTable(folder, SCHEMA, "issue_time").read(*period))
    rows = pl.concat(parts).sort(_ORDER, maintain_order=True)
    return rows if end is None else rows.filter(pl.col("valid_end") <= end)


class MonthFiles:
    """A month's two files. One that is damaged reads as empty."""

    def __init__(self, store: Store, month: str) -> None:
        self._folders, self._name = folders(store), f"{month}.parquet"
        self._found = [folder.read_frame(self._name, disposable=True) for folder in self._folders]
        parts = (conform(rows, SCHEMA) for rows in self._found if rows is not None)
        self.rows = pl.concat([SCHEMA.to_frame(), *parts])

    def write(self, rows: pl.DataFrame) -> None:
        """Replace the rows. A file that this leaves as it was is not written."""
        rows = rows.select(SCHEMA.names()).sort(_ORDER, maintain_order=True)
        parts = rows.filter(~IS_AUTOMATIC), rows.filter(IS_AUTOMATIC)
        for folder, found, part in zip(self._folders, self._found, parts, strict=True):
            if part.is_empty() and folder is not self._folders[0]:
                folder.delete(self._name)
            elif found is None or not part.equals(found):
                folder.write_frame(self._name, part)
