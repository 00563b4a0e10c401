"""Users' own parameters of SHARP records: a table for each, beside the records' own files."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from flarepipe.errors import InputError
from flarepipe.frames import UTC_TIME
from flarepipe.parameters import ALL_PARAMETERS, Series, own_parameters
from flarepipe.store import MonthlyTable, Store

_KEY = ["harpnum", "time"]
SCHEMA = pl.Schema({"harpnum": pl.Int32(), "time": UTC_TIME, "value": pl.Float32()})


def stored_parameters(store: Store, series: Series) -> list[str]:
    names = own_parameters(store.sharp_own(series).folders())
    return sorted(name for name in names if store.sharp_own(series, name).months())


def require_parameters(store: Store, series: Sequence[Series], names: Sequence[str]) -> None:
    """Refuse a name that is neither JSOC's nor stored for one of these series."""
    if not (wanted := own_parameters(names)):
        return
    known = [*ALL_PARAMETERS, *(name for s in series for name in stored_parameters(store, s))]
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(
            f"{', '.join(unknown)} is not among {', '.join(known)}. Load a parameter of your "
            f"own with `flarepipe import sharp FILE --parameter {unknown[0]}`."
        )


def read_values(
    store: Store, series: Series, name: str, start: datetime, end: datetime
) -> pl.DataFrame:
    """``harpnum``, ``time`` and a column of this name, for ``start <= time < end``."""
    return _table(store, series, name).read(start, end).rename({"value": name})


def write_values(store: Store, series: Series, name: str, records: pl.DataFrame) -> int:
    """Store the records' column of this name, and return how many finite values it has.

    A later value replaces an earlier one of the same HARP and time. A null replaces nothing.
    """
    values = records.select(*_KEY, value=name).cast(SCHEMA).filter(pl.col("value").is_finite())

    def combine(stored: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        return pl.concat([stored, rows]).unique(_KEY, keep="last").sort(_KEY)

    if values.height:
        with store.lock(f"sharp-{series}"):
            _table(store, series, name).merge(values, combine)
    return values.height


def _table(store: Store, series: Series, name: str) -> MonthlyTable:
    return MonthlyTable(store.sharp_own(series, name), SCHEMA, "time")
