"""Issued forecasts: a file per issue, written once."""

import re
from datetime import datetime

import polars as pl

from flarepipe import times
from flarepipe.forecast.schema import SCHEMA
from flarepipe.store import Store

_NAME = re.compile(r"\d{8}T\d{6}Z_[\w.-]+\.parquet")


def issued_files(store: Store) -> dict[str, datetime]:
    """Each forecast's file name and issue time, oldest first."""
    names = filter(_NAME.fullmatch, store.forecasts.files())
    return {name: times.as_utc(name.partition("_")[0]) for name in names}


def stray_files(store: Store) -> list[str]:
    """Parquet files that are no forecast. flarepipe passes them over, but a glob would not."""
    return [name for name in store.forecasts.files(".parquet") if not _NAME.fullmatch(name)]


def read_forecasts(
    store: Store, start: datetime | None = None, end: datetime | None = None
) -> pl.DataFrame:
    """Every stored row with ``start <= issue_time < end``."""
    frames = (
        store.forecasts.read_frame(name)
        for name, time in issued_files(store).items()
        if (start is None or time >= start) and (end is None or time < end)
    )
    return pl.concat([pl.DataFrame(schema=SCHEMA), *(f for f in frames if f is not None)])


def latest_forecast(store: Store) -> pl.DataFrame | None:
    """The forecast with the newest issue time."""
    names = list(issued_files(store))
    return store.forecasts.read_frame(names[-1]) if names else None


def standing_forecast(store: Store, time: datetime, model_id: str) -> pl.DataFrame | None:
    """What was issued for this time already: live by any model, or in hindsight by this one."""
    live = store.forecasts.read_frame(f"{times.file_stamp(time)}_live.parquet")
    if live is not None:
        return live
    return store.forecasts.read_frame(f"{times.file_stamp(time)}_{model_id}.parquet")


def keep_forecast(store: Store, forecast: pl.DataFrame) -> pl.DataFrame:
    """Store a forecast unless another run got there first, and return the one that stands."""
    time, model_id, mode = forecast.select("issue_time", "model_id", "mode").row(0)
    with store.lock("forecasts"):
        if (standing := standing_forecast(store, time, model_id)) is not None:
            return standing
        name = f"{times.file_stamp(time)}_{mode if mode == 'live' else model_id}.parquet"
        store.forecasts.write_frame(name, forecast)
    return forecast
