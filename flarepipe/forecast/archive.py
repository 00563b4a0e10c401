"""Issued forecasts: a file per issue, written once."""

import gzip
import re
from contextlib import suppress
from datetime import datetime

import polars as pl

from flarepipe import times
from flarepipe.errors import InputError
from flarepipe.forecast.explanation import Explanation
from flarepipe.forecast.schema import SCHEMA
from flarepipe.store import Store

LIVE_ENDING = "_live.parquet"
# Anything after `live` or a model's id marks a copy, as in `_live.bak` or `_live-old`.
_WHOLE = r"live|\d{8}-[0-9a-f]{8}"
_NAME = re.compile(rf"(\d{{8}}T\d{{6}}Z)_({_WHOLE}|(?!{_WHOLE})[A-Za-z0-9-]+)\.parquet", re.ASCII)


def issued_files(store: Store) -> dict[str, datetime]:
    """Each forecast's file name and issue time, oldest first."""
    issued = {}
    for match in filter(None, map(_NAME.fullmatch, store.forecasts.files())):
        with suppress(InputError):  # the digits are no date
            issued[match[0]] = times.as_utc(match[1])
    return issued


def stray_files(store: Store) -> list[str]:
    """Parquet files that are no forecast. flarepipe passes them over, but a glob would not."""
    names, issued = store.forecasts.files(".parquet"), issued_files(store)
    return [name for name in names if name not in issued]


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
    live = store.forecasts.read_frame(times.file_stamp(time) + LIVE_ENDING)
    if live is not None:
        return live
    return store.forecasts.read_frame(f"{times.file_stamp(time)}_{model_id}.parquet")


def keep_forecast(
    store: Store, forecast: pl.DataFrame, explanation: Explanation | None = None
) -> pl.DataFrame:
    """Store a forecast unless another run got there first, and return the one that stands."""
    time, model_id = forecast.select("issue_time", "model_id").row(0)
    with store.lock("forecasts"):
        if (standing := standing_forecast(store, time, model_id)) is not None:
            return standing
        if explanation:
            packed = gzip.compress(explanation.model_dump_json().encode(), mtime=0)
            store.explanations.write_bytes(f"{_stem(forecast)}.json.gz", packed)
        store.forecasts.write_frame(f"{_stem(forecast)}.parquet", forecast)
    return forecast


def read_explanation(store: Store, forecast: pl.DataFrame) -> Explanation | None:
    """None if it is damaged, or the forecast is of store format 1, which kept none."""
    return store.explanations.read_rebuildable(
        f"{_stem(forecast)}.json.gz",
        lambda packed: Explanation.model_validate_json(gzip.decompress(packed)),
    )


def _stem(forecast: pl.DataFrame) -> str:
    time, model_id, mode = forecast.select("issue_time", "model_id", "mode").row(0)
    return f"{times.file_stamp(time)}_{mode if mode == 'live' else model_id}"
