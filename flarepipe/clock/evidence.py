"""When the clock was last confirmed, and what shows that it has been ahead."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl
from pydantic import TypeAdapter

from flarepipe import times
from flarepipe.errors import DamagedFileError
from flarepipe.flares import days
from flarepipe.flares.events import REPORT_SOURCE
from flarepipe.flares.replies import HEK_LISTS, LIVE_SOURCE
from flarepipe.flares.schema import AUTOMATIC_SOURCE
from flarepipe.forecast.archive import issued_files
from flarepipe.forecast.schema import LIVE_ENDING
from flarepipe.inputs.delays import GAP, STALE_AFTER
from flarepipe.inputs.patches import LISTED_FOR
from flarepipe.settings import Settings
from flarepipe.sharp.fetched import FetchedDays
from flarepipe.sharp.records import GOOD_QUALITY, newest_time, read_records
from flarepipe.sources import noaa
from flarepipe.sources.clock import SLACK
from flarepipe.sources.outcomes import OUTCOMES
from flarepipe.store import StateFile, Store

#: How far back forecasts are examined in a store whose clock was never confirmed.
EXAMINED = timedelta(days=120)
#: The flare sources that are fetched from a service, and so are dated by our clock.
SERVED = {
    REPORT_SOURCE,
    LIVE_SOURCE,
    AUTOMATIC_SOURCE,
    *(hek_list.source for hek_list in HEK_LISTS),
}


@dataclass(frozen=True)
class ClockLog:
    confirmed_at: datetime | None = None
    #: Set during a repair: what the store dates later than this is not trusted.
    repair_from: datetime | None = None


CLOCK_LOG = StateFile("clock/log.json", TypeAdapter(ClockLog))


def future_stamps(store: Store) -> dict[str, datetime]:
    """What the store dates later than the present, each with its latest such time."""
    outcomes = [(s.last_success, s.last_failure) for s in OUTCOMES.read(store).values()]
    last_month = list(days.folder(store).months(".json"))[-1:]
    fetched = FetchedDays(store, "nrt")
    last_fetched = [day for month in fetched.months()[-1:] for day in fetched.of_month(month)]
    stamps = {
        "a forecast": list(issued_files(store, times.now()).values()),
        "a reply of a service": [time for pair in outcomes for time in pair if time],
        "a day of live records": [times.as_utc(str(day)) for day in last_fetched],
        "a day of flares": [d.day for m in last_month for d in fetched_source_days(store, m)],
    }
    limit = times.now() + SLACK
    return {what: max(found) for what, found in stamps.items() if found and max(found) > limit}


def fetched_source_days(store: Store, month: str) -> list[days.SourceDay]:
    """The month's days from the services, without imported lists. Empty if damaged."""
    with suppress(DamagedFileError):
        return [stored for stored in days.read_month(store, month) if stored.source in SERVED]
    return []


def early_forecasts(
    store: Store, settings: Settings, confirmed_at: datetime | None
) -> dict[str, datetime]:
    """The files of forecasts made before their issue time, each with a time not after its making.

    Once that time has come, such a forecast looks like an honest one from an outage of JSOC,
    which must stay in the track record. It is named only if something tells the two apart.
    """
    now, found = times.now(), {}
    unchecked_from = confirmed_at + SLACK if confirmed_at else now - EXAMINED
    for name, issued in issued_files(store, min(unchecked_from, now)).items():
        if issued > now + SLACK:
            found[name] = now
        elif issued > unchecked_from and name.endswith(LIVE_ENDING):
            with suppress(DamagedFileError):
                if made_after := _made_early(store, settings, name, issued):
                    found[name] = made_after
    return found


def _made_early(store: Store, settings: Settings, name: str, issued: datetime) -> datetime | None:
    """A time before its making, if the stored forecast proves to have been made early."""
    if (forecast := store.forecasts.read_frame(name, ["data_end", "model_id"])) is None:
        return None
    data_end, model_id = forecast.select(pl.max("data_end", "model_id")).row(0)
    if data_end and issued - data_end <= STALE_AFTER:
        return None
    if _missed_stored_records(store, issued, data_end, model_id):
        return data_end or issued - EXAMINED
    return _start_of_false_silence(store, settings, issued)


def _missed_stored_records(
    store: Store, issued: datetime, data_end: datetime | None, model_id: str
) -> bool:
    """Whether the forecast lacks hours of usable records that were stored before its issue time."""
    start = max(filter(None, [issued - LISTED_FOR, data_end and data_end + STALE_AFTER]))
    stored = read_records(store, "nrt", start, issued - GAP, columns=["quality", "fetched_at"])
    stored = stored.filter(GOOD_QUALITY, pl.col("fetched_at").is_between("time", issued - SLACK))
    if stored.is_empty():
        return False
    from flarepipe.inputs.gather import gather
    from flarepipe.model import registry

    card = registry.stored_card(store, model_id) or registry.bundled_card()
    usable_until = gather(store, card.spec, [issued]).issues["data_end"].item()
    return usable_until is not None and usable_until >= min(stored["time"])


def _start_of_false_silence(store: Store, settings: Settings, issued: datetime) -> datetime | None:
    """When all data end, if JSOC and SWPC both answered hours later and SWPC now knows better.

    Services do stall, but not all in the same hour while each goes on answering.
    """
    health = OUTCOMES.read(store)
    answered = [
        health[name].last_success if name in health else None for name in ("JSOC nrt", "SWPC")
    ]
    if not all(time and time >= issued for time in answered):
        return None
    starts = [
        flare.start
        for month in times.months_between(issued - EXAMINED, times.now())
        for source_day in fetched_source_days(store, month)
        for flare in source_day.flares
    ]
    last = max(filter(None, [*starts, newest_time(store, "nrt")]), default=None)
    if last is None or issued - last <= STALE_AFTER:
        return None
    for row in noaa.fetch_product(settings, "edited_events", "begin_datetime").rows:
        start = times.readable(row["begin_datetime"])
        if start and row.get("type") == "XRA" and last + GAP < start < issued - GAP:
            return last
    return None
