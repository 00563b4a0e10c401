"""SWPC's numbered regions and its flare probabilities for them, kept as they were first seen."""

from contextlib import nullcontext
from datetime import datetime, timedelta

import polars as pl
from pydantic import AwareDatetime, TypeAdapter

from flarepipe import times
from flarepipe.console import notice
from flarepipe.errors import SourceError, StoreError, noting_failure
from flarepipe.flares.replies import read_reply
from flarepipe.flares.rows import region_number
from flarepipe.frames import UTC_TIME, conform
from flarepipe.settings import Settings
from flarepipe.sources import noaa
from flarepipe.sources.outcomes import record_outcome
from flarepipe.store import MonthlyTable, StateFile, Store
from flarepipe.swpc.bulletins import ISSUE_TIME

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
#: What else SWPC says of a region on a day. It lies in a folder of its own, and the newest counts.
CLASSES_SCHEMA = pl.Schema(
    {
        "noaa_ar": pl.Int32(),
        "observed_date": UTC_TIME,
        "mcintosh": pl.String(),  # Ekc
        "hale": pl.String(),  # BGD for beta-gamma-delta
        **{f"{letter}_flares": pl.Int32() for letter in "cmx"},
        "first_seen": UTC_TIME,  # the fetch that first had this region on this day
    }
)
#: A month brings at most about 50 new numbers. One this far behind the others is from years ago.
_STRAY_BEHIND = 200
#: The list is daily.
_FROZEN_AFTER = timedelta(hours=26)
#: A list that is kept up drops each day at about this age in days, blank Sun or not.
_DROPPED_AT_DAYS = range(28, 31)
#: From this longitude a region sets within two days.
_SETTING_DEGREES = 63
_HOURS = TypeAdapter(list[AwareDatetime])
_KEY = ["observed_date", "noaa_ar"]
_FIELDS = {
    "noaa_ar": "region",
    "observed_date": "observed_date",
    "latitude": "latitude",
    "longitude": "longitude",
    **{f"p_{letter}": f"{letter}_flare_probability" for letter in "cmx"},
    "mcintosh": "spot_class",
    "hale": "mag_class",
    **{f"{letter}_flares": f"{letter}_xray_events" for letter in "cmx"},
}


def fetch_swpc_regions(store: Store, settings: Settings) -> int:
    """Store the region-days that are new, and count them. Raises SourceError if SWPC is down.

    So it does if SWPC dates the list as old, once its rows are stored. Where only the rows
    suggest that, it is a failure for `flarepipe status`, and no evidence of a blank Sun.
    A stored row is replaced only by one with fewer blanks or, if it is a draft from before SWPC's
    issue time, by a later one that differs. It then takes that row's ``fetched_at``, so no value
    in the store is younger than its row says.
    """
    asked = times.now()
    try:
        product = noaa.fetch_product(settings, "solar_regions", "observed_date")
    except SourceError as error:
        record_outcome(store, SERVICE, str(error))
        raise
    regions = _parse(read_reply(product.rows, _FIELDS, "observed_date"))
    with store.lock("swpc-regions"):
        added = _table(store).merge(conform(regions, SCHEMA), _fullest_rows)
        _classes(store).merge(conform(regions, CLASSES_SCHEMA), _newest_rows)
    if times.now() - product.as_of > _FROZEN_AFTER:
        frozen = f"SWPC last updated its region list at {product.as_of:%F %H:%M} UTC."
        record_outcome(store, SERVICE, frozen)
        raise SourceError(frozen)
    dated, doubt = product.as_of < asked, None
    newest = regions.select(pl.max("observed_date")).item()
    days_without_rows = (asked - newest).days if newest else 0
    if days_without_rows > 2 and (doubt := _sign_of_freezing(regions, dated=dated)):
        notice(doubt)
    elif dated or days_without_rows != 2:  # after two days, frozen and blank still look alike
        hour = times.now().replace(minute=0, second=0, microsecond=0)
        with _current_hours(times.month_name(hour)).editing(store) as hours:
            hours += [hour] * (hour not in hours)
    record_outcome(store, SERVICE, doubt)
    return added


def times_current(store: Store, start: datetime, end: datetime) -> list[datetime]:
    """The hours with ``start <= hour < end`` in which SWPC gave a list that was up to date."""
    months = (_current_hours(month).read(store) for month in times.months_between(start, end))
    return [hour for hours in months for hour in hours if start <= hour < end]


def _current_hours(month: str) -> StateFile[list[datetime]]:
    return StateFile(f"swpc-regions/{month}.json", _HOURS, empty="[]")


def _sign_of_freezing(regions: pl.DataFrame, *, dated: bool) -> str | None:
    """Why a list without recent rows is not taken for a blank Sun, which adds none either."""
    day, today = pl.col("observed_date"), times.floor_day(times.now())
    oldest, newest = regions.select(day.min(), newest=day.max()).row(0)
    if (age := (today - oldest).days) >= _DROPPED_AT_DAYS.stop:
        sign = f"still holds {oldest:%F}"
    elif dated or age in _DROPPED_AT_DAYS:
        return None
    elif (regions.filter(day == newest)["longitude"] < _SETTING_DEGREES).any():
        sign = "had regions far from setting then"
    else:
        return None
    return f"SWPC's region list seems frozen: it ends on {newest:%F}, and {sign}."


def read_swpc_regions(
    store: Store, start: datetime, end: datetime, *, faults: list[str] | None = None
) -> pl.DataFrame:
    """The rows with ``start <= observed_date < end``, sorted by date and number.

    They have the columns of ``SCHEMA`` and ``CLASSES_SCHEMA``, with null for what is not known.
    Given ``faults``, a month that cannot be read is left out, and the reason is added to them.
    """
    months = [SCHEMA.to_frame()]
    for month in times.months_between(start, end):
        with nullcontext() if faults is None else noting_failure(faults, StoreError):
            months.append(_screened(_table(store).read_month(month)))
    rows = pl.concat(months).filter(pl.col("observed_date").is_between(start, end, closed="left"))
    return rows.join(_classes(store).read(start, end), on=_KEY, how="left", maintain_order="left")


def _table(store: Store) -> MonthlyTable:
    return MonthlyTable(store.swpc_regions, SCHEMA, "observed_date")


def _classes(store: Store) -> MonthlyTable:
    return MonthlyTable(store.swpc_region_classes, CLASSES_SCHEMA, "observed_date", disposable=True)


def _screened(rows: pl.DataFrame) -> pl.DataFrame:
    """Without stray numbers, and without the probabilities of a placeholder, which are all 0."""
    number, probabilities = pl.col("noaa_ar"), pl.col("p_c", "p_m", "p_x")
    return rows.filter(number > number.quantile(0.5, "higher") - _STRAY_BEHIND).with_columns(
        pl.when(pl.max_horizontal(probabilities) > 0).then(probabilities)
    )


def _newest_rows(stored: pl.DataFrame, arriving: pl.DataFrame) -> pl.DataFrame:
    rows = pl.concat([stored, arriving]).with_columns(pl.min("first_seen").over(_KEY))
    return rows.unique(_KEY, keep="last").sort(_KEY)


def _fullest_rows(stored: pl.DataFrame, arriving: pl.DataFrame) -> pl.DataFrame:
    blanks = pl.sum_horizontal(pl.all().is_null())
    draft = pl.col("fetched_at") < pl.col("observed_date") + ISSUE_TIME
    rows = pl.concat([_screened(stored), arriving])
    rows = rows.filter(pl.struct(pl.exclude("fetched_at")).is_first_distinct())
    return rows.sort(blanks, draft, maintain_order=True).unique(_KEY, keep="first").sort(_KEY)


def _parse(text: pl.DataFrame) -> pl.DataFrame:
    def number(name: str, low: float, high: float) -> pl.Expr:
        value = pl.col(name).cast(pl.Float64, strict=False)
        return pl.when(value.is_between(low, high)).then(value)

    day = pl.col("observed_date").dt.truncate("1d")
    regions = text.select(
        noaa_ar=region_number(pl.col("noaa_ar"), day),
        observed_date=day,
        position_time=day.dt.offset_by("1d"),
        latitude=number("latitude", -90, 90),
        longitude=0 - number("longitude", -180, 180),  # SWPC's is east positive
        **{f"p_{letter}": (number(f"p_{letter}", 0, 100) / 100).round(6) for letter in "cmx"},
        **dict.fromkeys(["fetched_at", "first_seen"], pl.lit(times.now())),
        mcintosh=pl.col("mcintosh").str.to_titlecase().str.extract("^([A-H][xrsahk][xoic])$"),
        hale=pl.col("hale").str.to_uppercase().str.extract("^(A|B?GD?|BD?)$"),
        **{f"{letter}_flares": number(f"{letter}_flares", 0, 200) for letter in "cmx"},
    )
    return _screened(regions.drop_nulls(_KEY))
