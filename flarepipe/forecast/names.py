"""The names of forecasts' files. They start with the issue time, and so sort by it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

import polars as pl

from flarepipe import times
from flarepipe.errors import InputError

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


def file_name(forecast: pl.DataFrame) -> str:
    return forecast.head(1).select(FILE_NAME).item()


def issue_times(names: Iterable[str]) -> dict[str, datetime]:
    """Those of these file names that are a forecast's, each with its issue time."""
    issued = {}
    for match in filter(None, map(_NAME.fullmatch, names)):
        with suppress(InputError):  # the digits are no date
            issued[match[0]] = times.as_utc(match[1])
    return issued
