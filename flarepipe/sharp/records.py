"""SHARP records in the store: a Parquet file per series and UTC month."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from flarepipe import times
from flarepipe.frames import UTC_TIME, conform
from flarepipe.parameters import ALL_PARAMETERS, Series, own_parameters
from flarepipe.sharp.own import read_values
from flarepipe.store import MonthlyTable, Store
from flarepipe.times import DAY

KEY = ["harpnum", "time"]
SCHEMA = pl.Schema(
    {
        "harpnum": pl.Int32(),
        "time": UTC_TIME,
        # Five digits, sorted; empty when unnumbered, null if unknown.
        "noaa_ars": pl.List(pl.Int32),
        "quality": pl.Int64(),
        "latitude": pl.Float32(),  # flux-weighted Stonyhurst centre, in degrees
        "longitude": pl.Float32(),  # west positive
        "lat_min": pl.Float32(),
        "lat_max": pl.Float32(),
        "lon_min": pl.Float32(),
        "lon_max": pl.Float32(),
        **dict.fromkeys(ALL_PARAMETERS, pl.Float32()),
        "computed_at": UTC_TIME,  # JSOC's DATE
        "fetched_at": UTC_TIME,
    }
)

# Live records nearly always carry some of these: fewer frames than usual, imperfect gap fill,
# frames dropped over the limb fit, no cosmic-ray list.
HARMLESS_QUALITY_BITS = 0x11C00
GOOD_QUALITY = (pl.col("quality").fill_null(0) | HARMLESS_QUALITY_BITS) == HARMLESS_QUALITY_BITS
NUMBERED = pl.col("noaa_ars").list.len().fill_null(0) > 0


def stored_months(store: Store, series: Series, parameters: Sequence[str] = ()) -> dict[str, str]:
    """The months that hold records, each with a stamp that changes when its records do.

    It also changes with the values of those ``parameters`` that are the user's own.
    """
    own = [store.sharp_own(series, name).months() for name in own_parameters(parameters)]
    return {
        month: stamp + "".join(f" {stamps.get(month)}" for stamps in own)
        for month, stamp in store.sharp(series).months().items()
    }


def newest_time(store: Store, series: Series, until: datetime | None = None) -> datetime | None:
    """The time of the newest record of any quality, or of the newest that is not after a time."""
    for month in sorted(stored_months(store, series), reverse=True):
        if until and month > times.month_name(until):
            continue
        frame = store.sharp(series).read_frame(f"{month}.parquet", ["time"])
        if frame is not None and until:
            frame = frame.filter(pl.col("time") <= until)
        if frame is not None and frame.height:
            return frame.select(pl.max("time")).item()
    return None


def read_records(
    store: Store,
    series: Series,
    start: datetime,
    end: datetime,
    *,
    columns: Sequence[str] | None = None,
) -> pl.DataFrame:
    """The records with ``start <= time < end``, sorted by HARP and time.

    ``columns`` may name users' own parameters, which are null where they have no value.
    """
    wanted = list(dict.fromkeys([*KEY, *(SCHEMA if columns is None else columns)]))
    own = own_parameters(wanted)
    records = _table(store, series).read(start, end, [name for name in wanted if name not in own])
    for name in own:
        records = records.join(read_values(store, series, name, start, end), KEY, "left")
    return records.sort(KEY)


def absent_from_live_records(store: Store, names: list[str]) -> list[str]:
    """The columns that most of the newest day's near-real-time records have no value in."""
    if not names or (newest := newest_time(store, "nrt")) is None:
        return names
    records = read_records(store, "nrt", newest - DAY, newest + DAY, columns=names)
    return [name for name in names if 2 * records[name].count() < records.height]


def write_records(
    store: Store,
    series: Series,
    records: pl.DataFrame,
    *,
    erase: bool = True,
    one_region: bool = False,
) -> int:
    """Merge records into the store, and return how many are new or changed.

    A later row replaces an earlier one of the same HARP and time, but only in the columns that
    ``records`` has, so a partial export does not erase what a fetch stored. Without ``erase`` a
    null replaces nothing either. With ``one_region``, ``noaa_ars`` has at most one of a HARP's
    regions, and so never makes a stored list shorter.
    """
    given = [name for name in SCHEMA if name in records.columns]
    records = records.select(pl.col(name).cast(SCHEMA[name]) for name in given)
    changed = 0

    def combine(stored: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        nonlocal changed
        fresh = _new_or_changed(stored, rows, erase, one_region)
        changed += fresh.height
        return pl.concat([stored.join(fresh, KEY, "anti"), fresh]).sort(KEY)

    if records.height:
        with store.lock(f"sharp-{series}"):
            _table(store, series).merge(records, combine)
    return changed


def _table(store: Store, series: Series) -> MonthlyTable:
    return MonthlyTable(store.sharp(series), SCHEMA, "time")


def _new_or_changed(
    stored: pl.DataFrame, rows: pl.DataFrame, erase: bool, one_region: bool
) -> pl.DataFrame:
    """The rows that the stored month lacks or has otherwise, with all columns filled in."""
    distinct = rows.unique(KEY, keep="last")
    if erase or distinct.height == rows.height:
        rows = distinct
    else:
        rows = rows.group_by(KEY).agg(pl.all().drop_nulls().last())
    if stored.is_empty():
        return conform(rows, SCHEMA)
    paired = rows.join(stored.with_columns(known=True), on=KEY, how="left", suffix="_stored")
    if one_region:
        shorter = pl.col("noaa_ars").list.len() < pl.col("noaa_ars_stored").list.len()
        paired = paired.with_columns(noaa_ars=pl.when(shorter).then(None).otherwise("noaa_ars"))
    if not erase:
        paired = paired.with_columns(pl.coalesce(c, f"{c}_stored") for c in rows.drop(KEY).columns)
    differs = (
        pl.col(column).ne_missing(pl.col(f"{column}_stored"))
        for column in rows.columns
        if column not in (*KEY, "fetched_at")
    )
    is_new = pl.col("known").is_null()
    return paired.filter(pl.any_horizontal(is_new, *differs)).select(SCHEMA.names())
