"""Choosing the forecast to publish, and writing its files."""

from datetime import datetime, timedelta

import polars as pl

from flarepipe import times
from flarepipe.errors import NotEnoughDataError
from flarepipe.forecast.archive import LIVE_ENDING, issued_files, read_forecasts, standing_forecast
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
    issued = _without_early_ones(store, issued_files(store))
    if not issued:
        raise NotEnoughDataError(
            f"{store.home} has no forecast to publish. `flarepipe run` issues today's."
        )
    at = times.as_utc(at or issued[-1])
    if at < issued[0]:
        raise NotEnoughDataError(
            f"No forecast was issued by {at:%Y-%m-%d %H:%M} UTC; the first is of "
            f"{issued[0]:%Y-%m-%d %H:%M}. `flarepipe forecast --at` makes one for a past time."
        )
    return max(time for time in issued if time <= at), issued[-1]


def _without_early_ones(store: Store, files: dict[str, datetime]) -> list[datetime]:
    """A live forecast from the future is of a clock that was ahead, unless records are too."""
    limit = times.now() + SLACK
    due = [time for name, time in files.items() if time <= limit or not name.endswith(LIVE_ENDING)]
    if 0 < len(due) < len(files) and (newest_time(store, "nrt") or limit) <= limit:
        return due
    return list(files.values())


def _forecast_at(store: Store, settings: Settings, time: datetime) -> pl.DataFrame:
    """The live forecast, or the one that `flarepipe forecast` would print, or another model's."""
    model_id = serving_id(store, settings.flux_scale)
    if (standing := standing_forecast(store, time, model_id)) is not None:
        return standing
    return once_per_issue(read_forecasts(store, time, time + timedelta(seconds=1)))
