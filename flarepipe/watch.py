"""The flare watch's record: which big flares still wait for a forecast, and what the page shows.

A flare waits from when it is first seen with its peak until a forecast that counts it has been
published and its alert sent. So a run that is killed on the way loses nothing.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from pydantic import TypeAdapter

from flarepipe import times
from flarepipe.errors import NotEnoughDataError, SourceError
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.classes import flux_of
from flarepipe.forecast.archive import PUBLISHED
from flarepipe.inputs.delays import GAP
from flarepipe.model.registry import card_in_service
from flarepipe.settings import Settings
from flarepipe.site import publish
from flarepipe.sources.clock import confirm_clock
from flarepipe.sources.outcomes import recording_outcome
from flarepipe.store import StateFile, Store
from flarepipe.swpc.latest import LATEST_FLARE, LatestFlare, fetch_latest_flare, fetch_weeks_flares
from flarepipe.times import DAY

SERVICE = "SWPC latest flare"
#: A flare that peaked longer ago is no news, and is forgotten.
_KEPT_FOR = DAY
#: The editors can move a flare's peak by this much.
_SAME_PEAK = timedelta(minutes=10)


@dataclass(frozen=True)
class BigFlare:
    #: Identifies the flare. Its peak and class can be revised while it lasts.
    start: datetime
    peak: datetime
    goes_class: str
    #: Of the forecast that was begun for it, which may or may not have been stored.
    issue_time: datetime | None = None
    answered: bool = False


@dataclass
class _Record:
    flares: dict[datetime, BigFlare] = field(default_factory=dict)
    #: The latest flare when the watch last wrote the page.
    shown: LatestFlare | None = None


_RECORD = StateFile("watch/flares.json", TypeAdapter(_Record))


def with_brief_waits(settings: Settings) -> Settings:
    """The settings for requests that the next check, minutes away, will make again."""
    brief = {
        "request_attempts": min(settings.request_attempts, 2),
        "request_timeout_seconds": min(settings.request_timeout_seconds, 30),
    }
    return settings.model_copy(update=brief)


def check_latest_flare(store: Store, settings: Settings) -> None:
    """Store SWPC's latest flare, and note any big one. Raises SourceError if SWPC is down."""
    brief = with_brief_waits(settings)
    before = LATEST_FLARE.read(store)
    with recording_outcome(store, SERVICE):
        try:
            latest = fetch_latest_flare(store, brief)
        except SourceError:
            confirm_clock(brief)  # a wrong clock makes a sound reply look frozen or impossible
            raise
    if latest is None:
        return
    seen = [latest]
    if before and before.start != latest.start:
        # A flare can peak and give way to the next between two checks.
        with suppress(SourceError):  # the hourly update counts it in any case
            seen = [*fetch_weeks_flares(brief), latest]
    _note_big_flares(store, settings, seen)


def show_latest_flare(store: Store, settings: Settings) -> None:
    """Publish the page again if the latest flare has changed since this last did."""
    if (latest := LATEST_FLARE.read(store)) is None:
        return
    # The measurements go on after a flare's end, and are then no news of it.
    current_class = latest.current_class if latest.in_progress else None
    news = replace(latest, seen_at=latest.start, current_class=current_class)
    if news != _RECORD.read(store).shown:
        with suppress(NotEnoughDataError):  # the first forecast's page will show it
            publish(store, settings)
        with _RECORD.editing(store) as record:
            record.shown = news


def waiting_flares(store: Store, settings: Settings) -> list[BigFlare]:
    """The big flares that lack their forecast, and that a forecast issued now would count."""
    flares = [flare for flare in _RECORD.read(store).flares.values() if not flare.answered]
    if not flares:
        return []
    delay = timedelta(minutes=card_in_service(store, settings.flux_scale).delays.flare_minutes)
    now, published = times.now(), PUBLISHED.read(store)
    return [
        flare
        for flare in flares
        if now - _KEPT_FOR < flare.peak <= now - delay
        # By then the hourly updates know even its region, so one more would add nothing.
        and not (published and flare.peak + GAP <= published <= now)
    ]


def in_catalogue(store: Store, settings: Settings, flares: list[BigFlare]) -> list[BigFlare]:
    """Those of the flares that have been fetched into the catalogue, where a forecast looks."""
    start = min(flare.peak for flare in flares) - _SAME_PEAK
    peaks = load_catalogue(store, settings.flux_scale, start, times.now()).flares["peak"]
    return [flare for flare in flares if ((peaks - flare.peak).abs() <= _SAME_PEAK).any()]


def note_forecast(
    store: Store, flares: Iterable[BigFlare], issue_time: datetime, *, answered: bool
) -> None:
    """Note the flares' forecast: first as begun, then as published and its alert sent."""
    with _RECORD.editing(store) as record:
        for flare in flares:
            record.flares[flare.start] = replace(flare, issue_time=issue_time, answered=answered)


def _note_big_flares(store: Store, settings: Settings, seen: list[LatestFlare]) -> None:
    least, oldest = flux_of(settings.watch_class) or 0, times.now() - _KEPT_FOR
    big = [
        BigFlare(flare.start, flare.peak, flare.goes_class)
        for flare in seen
        if flare.peak and flare.goes_class and flare.peak > oldest and (flare.flux or 0) >= least
    ]
    if not big:
        return
    with _RECORD.editing(store) as record:
        record.flares = {start: f for start, f in record.flares.items() if f.peak > oldest}
        for flare in big:
            if record.flares.get(flare.start, flare).issue_time is None:
                record.flares[flare.start] = flare
