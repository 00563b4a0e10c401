"""Choosing the forecast to publish, and writing its files."""

from datetime import datetime, timedelta

import polars as pl

from flarepipe import times
from flarepipe.errors import NotEnoughDataError
from flarepipe.forecast.archive import (
    issued_files,
    last_issue_time,
    read_forecasts,
    standing_forecast,
)
from flarepipe.forecast.names import LIVE_ENDING
from flarepipe.forecast.published import note_published
from flarepipe.model.registry import serving_id
from flarepipe.settings import Settings
from flarepipe.sharp.records import newest_time
from flarepipe.site import exports
from flarepipe.site.page import render_page
from flarepipe.sources.clock import SLACK
from flarepipe.store import Store
from flarepipe.verification.record import once_per_issue


def publish(store: Store, settings: Settings, at: datetime | None = None) -> str:
    """Publish the newest forecast, or the newest issued by ``at``, and return where its page is.

    An earlier forecast gets a page of its own, so that ``index.html`` and the files that programs
    poll never go back in time.
    """
    _issue_times(store, at)  # taking the lock would create a store at a mistyped address
    with store.lock("site"):
        time, newest = _issue_times(store, at)
        forecast = _forecast_at(store, settings, time)
        name = f"{times.file_stamp(time)}.html"
        if time == newest:
            name = "index.html"
            store.site.write_frame("latest.parquet", forecast)
            store.site.write_json("latest.json", exports.as_json(forecast))
            store.site.write_json("scoreboard.json", exports.as_scoreboard(forecast))
        store.site.write_bytes(name, render_page(store, settings, forecast).encode())
        if time == newest:
            note_published(store, time)
    return store.site.location(name)


def _issue_times(store: Store, at: datetime | None) -> tuple[datetime, datetime]:
    """The last issue time up to ``at``, and the last of all."""
    if (newest := _newest_time(store)) is None:
        raise NotEnoughDataError(
            f"{store.home} has no forecast to publish. `flarepipe run` issues today's."
        )
    at = times.as_utc(at or newest)
    if (time := newest if at >= newest else last_issue_time(store, at)) is None:
        first = min(issued_files(store).values())
        raise NotEnoughDataError(
            f"No forecast was issued by {at:%Y-%m-%d %H:%M} UTC; the first is of "
            f"{first:%Y-%m-%d %H:%M}. `flarepipe forecast --at` makes one for a past time."
        )
    return time, newest


def _newest_time(store: Store) -> datetime | None:
    """A live forecast from the future is of a clock that was ahead, unless records are too."""
    newest, limit = last_issue_time(store), times.now() + SLACK
    if newest is None or newest <= limit or (newest_time(store, "nrt") or limit) > limit:
        return newest
    later = issued_files(store, limit)
    hindcasts = [time for name, time in later.items() if not name.endswith(LIVE_ENDING)]
    return max(hindcasts, default=None) or last_issue_time(store, limit) or newest


def _forecast_at(store: Store, settings: Settings, time: datetime) -> pl.DataFrame:
    """The live forecast, or the one that `flarepipe forecast` would print, or another model's."""
    model_id = serving_id(store, settings.flux_scale)
    if (standing := standing_forecast(store, time, model_id)) is not None:
        return standing
    return once_per_issue(read_forecasts(store, time, time + timedelta(seconds=1)))
