"""Giving a HARP to each flare that has a position and no region number."""

from datetime import datetime, timedelta

import polars as pl

from flarepipe import geometry, times
from flarepipe.parameters import SERIES
from flarepipe.sharp.records import read_records
from flarepipe.store import Store
from flarepipe.times import SECOND

#: A HARP is a candidate if it has a record this long before the peak, or less.
PATCH_SEEN_WITHIN = timedelta(hours=12)
_PLACE = ["noaa_ars", "latitude", "longitude", *geometry.BOUNDS]
_UNPLACED = pl.col("noaa_ar").is_null() & pl.col("latitude").is_not_null()


def match_harps(store: Store, flares: pl.DataFrame) -> pl.DataFrame:
    """Fill ``harpnum_*``, and ``noaa_ar`` where the matched HARPs agree on a single number."""
    unplaced = (
        flares.with_row_index().filter(_UNPLACED).select("index", "peak", "latitude", "longitude")
    )
    if unplaced.is_empty():
        return flares
    period = min(unplaced["peak"]) - PATCH_SEEN_WITHIN, max(unplaced["peak"]) + SECOND
    numbers: dict[int, set[tuple[int, ...]]] = {}
    for series in SERIES:
        records = read_records(store, series, *period, columns=_PLACE)
        records = records.filter(pl.coalesce("longitude", "lon_min").is_not_null())
        if records.is_empty():
            continue
        harpnums = flares[f"harpnum_{series}"].to_list()
        for index, peak, latitude, longitude in unplaced.iter_rows():
            if harp := _harp_at(records, peak, latitude, longitude):
                harpnums[index] = harp["harpnum"]
                numbers.setdefault(index, set()).add(tuple(harp["noaa_ars"] or ()))
        flares = flares.with_columns(pl.Series(f"harpnum_{series}", harpnums, pl.Int32))

    regions, sources = flares["noaa_ar"].to_list(), flares["region_source"].to_list()
    for index, (first, *others) in numbers.items():
        if len(first) == 1 and not others:
            regions[index], sources[index] = first[0], "position"
    return flares.with_columns(
        noaa_ar=pl.Series(regions, dtype=pl.Int32),
        region_source=pl.Series(sources, dtype=pl.String),
    )


def _harp_at(
    records: pl.DataFrame, peak: datetime, latitude: float, longitude: float
) -> dict | None:
    newest = records.filter(pl.col("time").is_between(peak - PATCH_SEEN_WITHIN, peak)).unique(
        "harpnum", keep="last", maintain_order=True
    )
    age_seconds = peak.timestamp() - newest["time"].dt.epoch("s").to_numpy()
    row = geometry.match_position(latitude, longitude, newest, age_seconds / times.DAY_SECONDS)
    return None if row is None else newest.row(row, named=True)
