"""Issued forecasts: a file per issue, written once."""

import gzip
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import polars as pl
from pydantic import AwareDatetime, TypeAdapter

from flarepipe import times
from flarepipe.forecast.census import reopen_census
from flarepipe.forecast.explanation import Explanation
from flarepipe.forecast.schema import LIVE_ENDING, SCHEMA, file_name, issue_times
from flarepipe.store import StateFile, Store
from flarepipe.store.folder import LAST_NAME
from flarepipe.times import SECOND

#: The issue time of the forecast that the site shows as its newest.
PUBLISHED = StateFile[datetime | None](
    "site/published.json", TypeAdapter(AwareDatetime | None), "null"
)


def issued_files(
    store: Store, start: datetime | None = None, end: datetime | None = None
) -> dict[str, datetime]:
    """The file name and issue time of each forecast with ``start <= time < end``, oldest first.

    Names sort by time, so only that part of the folder is listed.
    """
    after = times.file_stamp(start.astimezone(UTC)) if start else ""
    before = times.file_stamp(end.astimezone(UTC) + SECOND) if end else LAST_NAME
    issued = issue_times(store.forecasts.names(after, before))
    return {
        name: time
        for name, time in issued.items()
        if (start is None or time >= start) and (end is None or time < end)
    }


def read_forecasts(
    store: Store, start: datetime | None = None, end: datetime | None = None
) -> pl.DataFrame:
    """Every stored row with ``start <= issue_time < end``."""
    return read_issues(store, issued_files(store, start, end))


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
            store.explanations.write_bytes(_explanation_name(forecast), packed)
        reopen_census(store, name := file_name(forecast))
        store.forecasts.write_frame(name, forecast)
    return forecast


def read_explanation(store: Store, forecast: pl.DataFrame) -> Explanation | None:
    """None if it is damaged, or the forecast is of store format 1, which kept none."""
    return store.explanations.read_rebuildable(
        _explanation_name(forecast),
        lambda packed: Explanation.model_validate_json(gzip.decompress(packed)),
    )


def _explanation_name(forecast: pl.DataFrame) -> str:
    return file_name(forecast).replace(".parquet", ".json.gz")
