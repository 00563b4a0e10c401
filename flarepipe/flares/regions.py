"""SWPC's numbered regions and its flare probabilities for them, kept as they were first seen."""

from datetime import datetime, timedelta

import polars as pl

from flarepipe import times
from flarepipe.errors import SourceError, StoreError
from flarepipe.flares.health import record_outcome
from flarepipe.flares.replies import text_frame
from flarepipe.flares.rows import region_number
from flarepipe.settings import Settings
from flarepipe.sharp.records import UTC_TIME
from flarepipe.sources import swpc
from flarepipe.store import Store
from flarepipe.tables import TimeReader

SERVICE = "SWPC regions"
SCHEMA = pl.Schema(
    {
        "noaa_ar": pl.Int32(),
        "observed_date": UTC_TIME,  # 00:00 of the day
        "position_time": UTC_TIME,  # SWPC rotates each position to 24:00 of that day
        "latitude": pl.Float32(),
        "longitude": pl.Float32(),  # west positive
        "p_c": pl.Float64(),
        "p_m": pl.Float64(),
        "p_x": pl.Float64(),
        "fetched_at": UTC_TIME,
    }
)
#: The list is daily. Its rows cannot show that it froze, since a blank Sun adds none.
_FROZEN_AFTER = timedelta(hours=26)
_KEY = ["observed_date", "noaa_ar"]
_FIELDS = {
    "noaa_ar": "region",
    "observed_date": "observed_date",
    "latitude": "latitude",
    "longitude": "longitude",
    **{f"p_{letter}": f"{letter}_flare_probability" for letter in "cmx"},
}


def fetch_swpc_regions(store: Store, settings: Settings) -> int:
    """Store the region-days that are new, and count them. Raises SourceError if SWPC is down.

    So it does if the list is no longer updated, once its rows are stored.
    A stored row is replaced only by one with fewer blanks, and then takes its ``fetched_at``.
    So no value in the store is younger than its row says.
    """
    try:
        product = swpc.fetch_product(settings, "solar_regions", "observed_date")
    except SourceError as error:
        record_outcome(store, SERVICE, str(error))
        raise
    regions = _parse(text_frame(product.rows, _FIELDS))
    added = 0
    with store.lock("swpc-regions"):
        for (month,), rows in regions.group_by(pl.col("observed_date").dt.strftime("%Y-%m")):
            stored = _read_month(store, str(month))
            kept = (
                pl.concat([stored, rows])
                .sort(pl.sum_horizontal(pl.all().is_null()), maintain_order=True)
                .unique(_KEY, keep="first")
                .sort(_KEY)
            )
            if not kept.equals(stored):
                store.swpc_regions.write_frame(f"{month}.parquet", kept)
            added += kept.height - stored.height
    if times.now() - product.as_of > _FROZEN_AFTER:
        frozen = f"SWPC last updated its region list at {product.as_of:%F %H:%M} UTC."
        record_outcome(store, SERVICE, frozen)
        raise SourceError(frozen)
    record_outcome(store, SERVICE, None)
    return added


def read_swpc_regions(
    store: Store, start: datetime, end: datetime, *, faults: list[str] | None = None
) -> pl.DataFrame:
    """The rows with ``start <= observed_date < end``, sorted by date and number.

    Given ``faults``, a month that cannot be read is left out, and the reason is added to them.
    """
    months = [pl.DataFrame(schema=SCHEMA)]
    for month in times.months_between(start, end):
        try:
            months.append(_read_month(store, month))
        except StoreError as error:
            if faults is None:
                raise
            faults.append(str(error))
    return pl.concat(months).filter(pl.col("observed_date").is_between(start, end, closed="left"))


def _read_month(store: Store, month: str) -> pl.DataFrame:
    stored = store.swpc_regions.read_frame(f"{month}.parquet")
    return pl.DataFrame(schema=SCHEMA) if stored is None else stored


def _parse(text: pl.DataFrame) -> pl.DataFrame:
    def number(name: str, low: float, high: float) -> pl.Expr:
        value = pl.col(name).cast(pl.Float64, strict=False)
        return pl.when(value.is_between(low, high)).then(value)

    day = pl.col("observed_date").dt.truncate("1d")
    regions = TimeReader("ymd").read(text, ["observed_date"])
    regions = regions.select(
        noaa_ar=region_number(pl.col("noaa_ar"), day),
        observed_date=day,
        position_time=day.dt.offset_by("1d"),
        latitude=number("latitude", -90, 90),
        longitude=0 - number("longitude", -180, 180),  # SWPC's is east positive
        **{f"p_{letter}": (number(f"p_{letter}", 0, 100) / 100).round(6) for letter in "cmx"},
        fetched_at=pl.lit(times.now()),
    )
    return regions.cast(SCHEMA).drop_nulls(_KEY)
