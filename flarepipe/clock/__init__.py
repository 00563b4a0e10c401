"""Keeping a wrong clock out of the store, and undoing what one that was ahead has written.

No record, flare or forecast is lost in a repair.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl

from flarepipe import times
from flarepipe.clock.evidence import (
    CLOCK_LOG,
    EXAMINED,
    SERVED,
    ClockLog,
    early_forecasts,
    fetched_source_days,
    future_stamps,
)
from flarepipe.console import notice
from flarepipe.errors import FlarepipeError
from flarepipe.flares import days
from flarepipe.flares.refresh import refresh_catalogue
from flarepipe.forecast.archive import last_issue_time
from flarepipe.forecast.schema import issue_times
from flarepipe.settings import Settings
from flarepipe.sharp.fetch import reopen_empty_days
from flarepipe.sources.clock import TOLERANCE, confirm_clock
from flarepipe.sources.outcomes import forget_outcomes_after
from flarepipe.store import Folder, Store

# A source day written sooner than this after the start of its day is an early copy.
_FINAL_AFTER = timedelta(days=3)


def guard_clock(store: Store, settings: Settings) -> None:
    """Raise ClockError, with nothing written, if the clock is far off. Else repair the store.

    While no service tells the time nothing is repaired: to a clock that is behind, all that is
    recent in a sound store looks as if it came from the future.
    """
    if not confirm_clock(settings):
        return
    try:
        with store.lock("clock"):
            _recover(store, settings)
    except FlarepipeError as error:  # tried again by the next run; today's forecast comes first
        notice(f"Warning: the store could not be cleared of what a wrong clock leaves. {error}")


def _recover(store: Store, settings: Settings) -> None:
    now, log = times.now(), CLOCK_LOG.read(store)
    early = early_forecasts(store, settings, log.confirmed_at)
    if early or future_stamps(store):
        # Noted first, since the repair removes its own evidence and may be interrupted.
        since = min(now, log.repair_from or now, *early.values())
        CLOCK_LOG.write(store, log := ClockLog(log.confirmed_at, since))
    if log.repair_from:
        notice("A run with the clock ahead has written to this store. Repairing it.")
        set_aside(store, early)
        repair(store, settings, log.repair_from)
    elif log.confirmed_at is None:
        # Before the first check, a wrong clock may have settled days that are past by now.
        reopen_empty_days(store, only_nrt=True)
    elif abs(now - log.confirmed_at) < TOLERANCE / 2:
        return
    CLOCK_LOG.write(store, ClockLog(now))


def set_aside(store: Store, names: Iterable[str]) -> None:
    """Move forecasts out of the archive, so that the real ones for their times can be issued."""
    folder = store.state("clock", "forecasts")
    for name, time in issue_times(names).items():
        from flarepipe.site import withdraw  # slow to import, and few runs come here

        withdraw(store, time)
        for model_id in store.shadows.folders():
            store.shadow(model_id).forecasts.delete(name)
        with store.lock("forecasts"):
            if (data := store.forecasts.read(name, bytes)) is None:
                continue
            taken = folder.read(name, bytes) not in (None, data)
            target = f"{times.file_stamp(times.now())}-{name}" if taken else name
            folder.write_bytes(target, data)
            store.forecasts.delete(name)
        notice(f"A forecast made before its issue time is now at {folder.location(target)}")


def repair(store: Store, settings: Settings, since: datetime) -> None:
    """Distrust all that is dated after ``since``, and derive the outcomes and the site again."""
    now = times.now()
    reopen_empty_days(store)
    _reopen_flares(store, since)
    forget_outcomes_after(store, now)
    for folder, lock in (store.sharp("nrt"), "sharp-nrt"), (store.swpc_regions, "swpc-regions"):
        with store.lock(lock):
            _cap_fetch_times(folder, now)
    refresh_catalogue(store)
    _verify_and_publish(store, settings, since)


def _reopen_flares(store: Store, since: datetime) -> None:
    """Keep every flare, but ask again, and withdraw the claim that the time after was quiet."""
    folder, now = days.folder(store), times.now()
    with store.lock(days.LOCK):
        fetched = {m: fetched_source_days(store, m) for m in _months(folder, since, ".json")}
        late = [d for m in fetched.values() for d in m if d.revised_at and d.revised_at > since]
        # The wrong run saw the last flare that it stored, so it took place after that.
        starts = (flare.start for source_day in late for flare in source_day.flares)
        known_until = min(since, max(starts, default=since - EXAMINED))
        for month in filter(fetched.get, fetched):
            before = days.read_month(store, month)
            after = [
                _reopened(stored, since, known_until) if stored.source in SERVED else stored
                for stored in before
                if stored.source not in SERVED or stored.day <= now or stored.flares
            ]
            if after != before:
                days.write_month(store, month, after)


def _reopened(stored: days.SourceDay, since: datetime, known_until: datetime) -> days.SourceDay:
    """Due again unless it was final; if written after ``since``, covering only what was known."""
    if stored.revised_at and stored.revised_at > since:
        span = stored.covered and (stored.covered[0], min(stored.covered[1], known_until))
        covered = span and days.within_day(stored.day, span)
        revised_at = known_until if covered or stored.flares else None
        return replace(stored, covered=covered, revised_at=revised_at, recheck_at=since)
    early = stored.revised_at and stored.revised_at < stored.day + _FINAL_AFTER
    return replace(stored, recheck_at=since) if early or stored.recheck_at else stored


def _cap_fetch_times(folder: Folder, now: datetime) -> None:
    """Set each ``fetched_at`` that lies in the future to the present."""
    for month in _months(folder, now):
        rows = folder.read_frame(f"{month}.parquet")
        if rows is not None and (rows["fetched_at"] > now).any():
            capped = pl.col("fetched_at").clip(upper_bound=now)
            folder.write_frame(f"{month}.parquet", rows.with_columns(fetched_at=capped))


def _verify_and_publish(store: Store, settings: Settings, since: datetime) -> None:
    # Both are slow to import, and few runs come here.
    from flarepipe.site import LATEST_FILES, publish
    from flarepipe.verification import verify

    with store.lock("verification"):
        for folder in store.verification, store.verified_updates:
            for month in _months(folder, since):
                folder.delete(f"{month}.parquet")
    verify(store, settings)
    if last_issue_time(store) is None:
        with store.lock("site"):
            for name in LATEST_FILES:
                store.site.delete(name)
    elif store.site.files():
        publish(store, settings)


def _months(folder: Folder, since: datetime, suffix: str = ".parquet") -> list[str]:
    """The stored months that a live run at about this time can have written to."""
    return [month for month in folder.months(suffix) if month >= times.month_name(since - EXAMINED)]
