"""Issued forecasts: a file per issue, written once."""

import gzip
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import polars as pl

from flarepipe import times
from flarepipe.errors import InputError
from flarepipe.forecast.explanation import Explanation
from flarepipe.forecast.schema import SCHEMA
from flarepipe.store import Store
from flarepipe.store.folder import LAST_NAME

LIVE_ENDING = "_live.parquet"
# Anything after `live` or a model's id marks a copy, as in `_live.bak` or `_live-old`.
_WHOLE = r"live|\d{8}-[0-9a-f]{8}"
_NAME = re.compile(rf"(\d{{8}}T\d{{6}}Z)_({_WHOLE}|(?!{_WHOLE})[A-Za-z0-9-]+)\.parquet", re.ASCII)
_SECOND = timedelta(seconds=1)


def issued_files(
    store: Store, start: datetime | None = None, end: datetime | None = None
) -> dict[str, datetime]:
    """The file name and issue time of each forecast with ``start <= time < end``, oldest first.

    Names sort by time, so only that part of the folder is listed.
    """
    after = times.file_stamp(start.astimezone(UTC)) if start else ""
    before = times.file_stamp(end.astimezone(UTC) + _SECOND) if end else LAST_NAME
    issued = issue_times(store.forecasts.names(after, before))
    return {
        name: time
        for name, time in issued.items()
        if (start is None or time >= start) and (end is None or time < end)
    }


def issue_times(names: Iterable[str]) -> dict[str, datetime]:
    """Those of these file names that are a forecast's, each with its issue time."""
    issued = {}
    for match in filter(None, map(_NAME.fullmatch, names)):
        with suppress(InputError):  # the digits are no date
            issued[match[0]] = times.as_utc(match[1])
    return issued


def stray_files(store: Store) -> list[str]:
    """Parquet files that are no forecast. flarepipe passes them over, but a glob would not."""
    names, issued = store.forecasts.files(".parquet"), issued_files(store)
    return [name for name in names if name not in issued]


def read_forecasts(
    store: Store,
    start: datetime | None = None,
    end: datetime | None = None,
    *,
    only: Callable[[datetime], bool] | None = None,
) -> pl.DataFrame:
    """Every stored row with ``start <= issue_time < end``, of the times that ``only`` accepts."""
    issued = issued_files(store, start, end)
    return read_issues(store, (name for name, time in issued.items() if not only or only(time)))


def read_issues(store: Store, names: Iterable[str]) -> pl.DataFrame:
    frames = map(store.forecasts.read_frame, names)
    return pl.concat([SCHEMA.to_frame(), *(frame for frame in frames if frame is not None)])


def last_issue_time(store: Store, until: datetime | None = None) -> datetime | None:
    """The newest issue time of all, or the newest that is not after ``until``."""
    return max(_last_files(store, until).values(), default=None)


def latest_forecast(store: Store) -> pl.DataFrame | None:
    """The forecast with the newest issue time."""
    return _read_newest(store, _last_files(store, None))


def previous_forecast(store: Store, before: datetime) -> pl.DataFrame | None:
    """The newest forecast of the week before this time."""
    return _read_newest(store, issued_files(store, before - timedelta(days=7), before))


def _last_files(store: Store, until: datetime | None) -> dict[str, datetime]:
    """Some files that include the newest. It looks further back only while it finds none."""
    end = until + timedelta(microseconds=1) if until else None
    starts = [(until or times.now()) - timedelta(days=days) for days in (2, 40)]
    return next(filter(None, (issued_files(store, start, end) for start in (*starts, None))), {})


def _read_newest(store: Store, issued: dict[str, datetime]) -> pl.DataFrame | None:
    """Of several for one time, the live one, or else that of the last model by id."""
    name = max(issued, key=lambda n: (issued[n], n.endswith(LIVE_ENDING), n), default=None)
    return store.forecasts.read_frame(name) if name else None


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
