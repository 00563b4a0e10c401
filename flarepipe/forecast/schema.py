"""A forecast's columns, and its file's name, which starts with the issue time and sorts by it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

import polars as pl

from flarepipe import times
from flarepipe.errors import InputError
from flarepipe.frames import UTC_TIME

PROBABILITIES = ["p_c", "p_m", "p_x"]
SCHEMA = pl.Schema(
    {
        "issue_time": UTC_TIME,
        "valid_start": UTC_TIME,
        "valid_end": UTC_TIME,
        "horizon_hours": pl.Int32(),
        "scope": pl.String(),
        "harpnum": pl.Int32(),
        "noaa_ars": pl.List(pl.Int32()),
        "latitude": pl.Float32(),
        "longitude": pl.Float32(),
        **dict.fromkeys(PROBABILITIES, pl.Float64()),
        "status": pl.String(),
        "data_end": UTC_TIME,
        "model_id": pl.String(),
        "mode": pl.String(),
        "series": pl.String(),  # whose HARP numbers these are
        "flux_scale": pl.String(),
        "flags": pl.List(pl.String()),  # cautions that do not make the row a fallback
        "synthetic": pl.Boolean(),
    }
)
#: The rows of daily forecasts, which are the forecasts of record. All other issues are updates.
DAILY = pl.col("issue_time") == pl.col("issue_time").dt.truncate("1d")
#: The flag of a live update that the hourly schedule or the flare watch issued.
AUTOMATIC = "automatic"

LIVE_ENDING = "_live.parquet"
#: For each row, the name of its forecast's file.
FILE_NAME = pl.format(
    "{}_{}.parquet",
    pl.col("issue_time").dt.strftime(times.FILE_STAMP),
    pl.when(mode="live").then("mode").otherwise("model_id"),
)
# Anything after `live` or a model's id marks a copy, as in `_live.bak` or `_live-old`.
_WHOLE = r"live|\d{8}-[0-9a-f]{8}"
_NAME = re.compile(rf"(\d{{8}}T\d{{6}}Z)_({_WHOLE}|(?!{_WHOLE})[A-Za-z0-9-]+)\.parquet", re.ASCII)


def is_daily(issue_time: datetime) -> bool:
    return issue_time == times.floor_day(issue_time)


def flag_automatic(forecast: pl.DataFrame) -> pl.DataFrame:
    """Add the flag, unless the forecast is a daily one or is not live."""
    flagged = pl.col("flags").fill_null([]).list.concat(pl.lit(AUTOMATIC))
    update = ~DAILY & (pl.col("mode") == "live")
    return forecast.with_columns(flags=pl.when(update).then(flagged).otherwise("flags"))


def file_name(forecast: pl.DataFrame) -> str:
    return forecast.head(1).select(FILE_NAME).item()


def issue_times(names: Iterable[str]) -> dict[str, datetime]:
    """Those of these file names that are a forecast's, each with its issue time."""
    issued = {}
    for match in filter(None, map(_NAME.fullmatch, names)):
        with suppress(InputError):  # the digits are no date
            issued[match[0]] = times.as_utc(match[1])
    return issued
