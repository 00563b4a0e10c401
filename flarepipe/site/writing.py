"""Choosing the forecast to publish, and writing its files."""

from datetime import datetime, timedelta

import polars as pl

from flarepipe import times
from flarepipe.console import notice, progress
from flarepipe.errors import DamagedFileError, NotEnoughDataError
from flarepipe.forecast.archive import (
    PUBLISHED,
    issued_files,
    last_issue_time,
    read_forecasts,
    standing_forecast,
)
from flarepipe.forecast.schema import LIVE_ENDING, is_daily
from flarepipe.model.registry import serving_id
from flarepipe.settings import Settings
from flarepipe.sharp.records import newest_time
from flarepipe.site import exports
from flarepipe.site.archive import Archive, page_name
from flarepipe.site.desk import Desk
from flarepipe.site.rendering import render_bulletin, render_page
from flarepipe.sources.clock import SLACK
from flarepipe.store import Store
from flarepipe.times import SECOND
from flarepipe.verification.record import once_per_issue

NEWEST_PAGE = "index.html"
LATEST_FILES = (
    *(NEWEST_PAGE, "scoreboard.json"),
    *(f"latest.{kind}" for kind in ("parquet", "json", "csv", "txt")),
)
#: The most pages of earlier days that one call writes, so that it stays quick after an upgrade.
PAGES_AT_ONCE = 10
#: A daily forecast that is made late joins the archive by itself if it is no older than this.
_NOTICED_WITHIN = timedelta(days=31)


def publish(
    store: Store, settings: Settings, at: datetime | None = None, *, everything: bool = False
) -> str:
    """Publish the newest forecast, or the newest issued by ``at``, and return where its page is.

    An earlier forecast gets a page of its own, so that ``index.html`` and the files that programs
    poll never go back in time. ``everything`` also writes each daily page that the archive lacks.
    """
    _issue_times(store, at)  # taking the lock would create a store at a mistyped address
    with store.lock("site"):
        time, newest = _issue_times(store, at)
        archive = Archive(store)
        if archive.is_new or everything:
            archive.survey(_days(store, None, newest))
        # An earlier page links to the newest, so that must exist.
        if time == newest or not store.site.read(NEWEST_PAGE, len):
            archive.expect(_days(store, (archive.last_day or newest) - _NOTICED_WITHIN, newest))
            _write_newest(store, settings, archive, newest)
        if time != newest:
            _write_earlier(store, settings, archive, time)
        if time == newest or everything:
            _catch_up(store, settings, archive, None if everything else PAGES_AT_ONCE)
        archive.relink(NEWEST_PAGE, newest)
    return store.site.location(NEWEST_PAGE if time == newest else page_name(time))


def withdraw(store: Store, time: datetime) -> None:
    """Take the page of a forecast that no longer stands out of the archive."""
    with store.lock("site"):
        Archive(store).remove(time)


def _write_newest(store: Store, settings: Settings, archive: Archive, time: datetime) -> None:
    forecast = _forecast_at(store, settings, time)
    desk = Desk(store, settings, forecast, newest=True)
    page, bulletin = render_page(desk), render_bulletin(desk)
    store.site.write_frame("latest.parquet", forecast)
    store.site.write_json("latest.json", exports.as_json(forecast))
    store.site.write_json("scoreboard.json", exports.as_scoreboard(forecast))
    store.site.write_bytes("latest.csv", exports.as_csv(forecast))
    store.site.write_bytes("latest.txt", bulletin)
    archive.write(NEWEST_PAGE, time, page)
    PUBLISHED.write(store, time)
    if desk.daily:
        archive.keep(desk, page)


def _write_earlier(store: Store, settings: Settings, archive: Archive, time: datetime) -> None:
    desk = Desk(store, settings, _forecast_at(store, settings, time), newest=False)
    if desk.daily:
        archive.keep(desk, render_page(desk))
    else:
        archive.write(page_name(time), time, render_page(desk))


def _catch_up(store: Store, settings: Settings, archive: Archive, limit: int | None) -> None:
    """Write the pages that wait, newest first. One that fails does not hold up the others."""
    for day in progress(archive.waiting[:limit], "Writing the archive"):
        try:
            _write_earlier(store, settings, archive, day)
        except (DamagedFileError, NotEnoughDataError) as error:
            notice(f"Warning: the archive goes without {day:%Y-%m-%d}. {error}")
            archive.remove(day)
    if left := len(archive.waiting):
        notice(
            f"Daily forecasts without a page yet: {left:,}. Each publication writes "
            f"{PAGES_AT_ONCE}; `flarepipe publish --all` writes them all."
        )


def _days(store: Store, start: datetime | None, last: datetime) -> list[datetime]:
    return sorted(set(filter(is_daily, issued_files(store, start, last + SECOND).values())))


def _issue_times(store: Store, at: datetime | None) -> tuple[datetime, datetime]:
    """The last issue time up to ``at``, and the last of all."""
    if (newest := _newest_due(store)) is None:
        raise NotEnoughDataError(
            f"{store.home} has no forecast to publish. `flarepipe run` issues today's."
        )
    if at is None or (at := times.as_utc(at)) >= newest:
        return newest, newest
    if (time := last_issue_time(store, at)) is None:
        first = min(issued_files(store).values())
        raise NotEnoughDataError(
            f"No forecast was issued by {at:%Y-%m-%d %H:%M} UTC; the first is of "
            f"{first:%Y-%m-%d %H:%M}. `flarepipe forecast --at` makes one for a past time."
        )
    return time, newest


def _newest_due(store: Store) -> datetime | None:
    """A live forecast from the future is of a clock that was ahead, unless records are too."""
    newest, limit = last_issue_time(store), times.now() + SLACK
    if newest is None or newest <= limit or (newest_time(store, "nrt") or limit) > limit:
        return newest
    ahead = issued_files(store, limit, newest + SECOND)
    hindcasts = [time for name, time in ahead.items() if not name.endswith(LIVE_ENDING)]
    return max(hindcasts, default=None) or last_issue_time(store, limit) or newest


def _forecast_at(store: Store, settings: Settings, time: datetime) -> pl.DataFrame:
    """The live forecast, or the one that `flarepipe forecast` would print, or another model's."""
    model_id = serving_id(store, settings.flux_scale)
    if (standing := standing_forecast(store, time, model_id)) is not None:
        return standing
    if (others := read_forecasts(store, time, time + SECOND)).is_empty():
        raise NotEnoughDataError(f"The forecast of {time:%Y-%m-%d %H:%M} UTC is gone.")
    return once_per_issue(others)
