"""Fetching SWPC's bulletins: the last month from its live products, and other days from NCEI."""

from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import groupby

import polars as pl
from pydantic import AwareDatetime, TypeAdapter

from flarepipe import times
from flarepipe.errors import DamagedFileError, InputError, SourceError
from flarepipe.settings import Settings
from flarepipe.sources import noaa
from flarepipe.sources.outcomes import OUTCOMES, ServiceHealth, record_outcome
from flarepipe.sources.retry import SUSPECT_ABSENCES, ask_each
from flarepipe.store import StateFile, Store
from flarepipe.store.state import digest
from flarepipe.swpc import bulletins, products, screen
from flarepipe.times import DAY

#: A forecast needs the bulletins of this long before it, and the live products hold as many.
NEEDED_FOR = timedelta(days=30)
FIRST_BULLETIN_DAY = datetime(1996, 1, 1, tzinfo=UTC)
#: How long a live product that lacked the newest bulletin is left alone.
_LATE_PRODUCT_WAIT = timedelta(minutes=50)
#: A day that NCEI lacks at this age is not asked for again.
_ARCHIVED_WITHIN = timedelta(days=7)
#: Under a digest of NCEI's address, each day that it did not give whole: when it was last found
#: absent, or None if it is there.
_ASKED = StateFile(
    "swpc/asked-in-vain.json", TypeAdapter(dict[str, dict[date, AwareDatetime | None]])
)


def fetch_current_rsga(settings: Settings) -> pl.DataFrame:
    """The newest bulletin, from SWPC."""
    return noaa.fetch_text(settings, "sgarf.txt", _parse_rsga)


def fetch_past_rsga(settings: Settings, day: datetime) -> pl.DataFrame | None:
    """The bulletin of a UTC day, or None where NCEI's archive has none."""

    def parse(text: str) -> pl.DataFrame:
        rows = _parse_rsga(text)
        # A bulletin that went out late is filed under the next day.
        if not rows["issued"].is_between(day - DAY, day + DAY).all():
            raise InputError(f"it holds the bulletin of {rows['issued'][0]:%F}")
        return rows

    return noaa.fetch_archived(settings, day, "RSGA.txt", parse)


def _parse_rsga(text: str) -> pl.DataFrame:
    return pl.DataFrame(products.parse_rsga(text), bulletins.SCHEMA)


def _fetch_radio_flux(settings: Settings) -> pl.DataFrame:
    return products.parse_radio_flux(noaa.fetch_product(settings, "f107_cm_flux", "flux").rows)


def _fetch_probabilities(settings: Settings) -> pl.DataFrame:
    product = noaa.fetch_product(settings, "solar_probabilities", "m_class_1_day")
    return products.parse_probabilities(product.rows)


#: Each is asked for while the newest bulletin lacks this value. Of two values the later counts.
_LIVE_PRODUCTS = {
    "SWPC radio flux": ("radio_flux", _fetch_radio_flux),
    "SWPC probabilities": ("p_c_day1", _fetch_probabilities),
    "SWPC bulletin": ("p_m_day3", fetch_current_rsga),
}


def fetch_bulletins(store: Store, settings: Settings, start: datetime, end: datetime) -> int:
    """Fetch the missing bulletins with ``start <= issued < end``, and count the days stored.

    A value that is stored stays, so a hindcast sees what the live forecast saw. Raises
    SourceError if a service fails, once all that the others gave is stored.
    """
    now, failures, stored = times.now(), list[str](), 0
    if start < now and end > now - NEEDED_FOR:
        stored += _fetch_live(store, settings, failures)
    past = max(start, FIRST_BULLETIN_DAY), min(end, times.floor_day(now))
    stored += _fetch_archived(store, settings, *past, failures)
    if failures:
        raise SourceError("; ".join(dict.fromkeys(failures)))
    return stored


def _fetch_live(store: Store, settings: Settings, failures: list[str]) -> int:
    now = times.now()
    issued, services = bulletins.last_issue(now), OUTCOMES.read(store)
    newest = screen.possible(bulletins.read_unscreened(store, issued, issued + DAY))
    arrived, outcomes = [], dict[str, str | None]()
    for name, (supplies, fetch) in _LIVE_PRODUCTS.items():
        service = services.get(name, ServiceHealth())
        answered = service.last_success
        just_asked = answered and max(issued, now - _LATE_PRODUCT_WAIT) <= answered <= now
        if service.failing or not (newest[supplies].count() or just_asked):
            try:
                arrived.append(fetch(settings))
                outcomes[name] = None
            except SourceError as error:
                failures.append(str(error))
                outcomes[name] = f"{name}: {error}"
    stored = bulletins.write_bulletins(store, bulletins.merge(arrived), replace=False)
    for name, failure in outcomes.items():
        record_outcome(store, name, failure)
    return stored


def _fetch_archived(
    store: Store, settings: Settings, start: datetime, end: datetime, failures: list[str]
) -> int:
    if not (missing := _incomplete_days(store, start, end)):
        return 0
    now, address = times.now(), digest(settings.ncei_url)
    in_vain = _ASKED.read(store).get(address, {})

    def is_due(day: datetime) -> bool:
        if asked := in_vain.get(day.date()):
            return asked > now or (asked < day + _ARCHIVED_WITHIN and now - asked >= DAY)
        return day.date() not in in_vain

    if not (due := list(filter(is_due, missing))):
        return 0
    errors, stored, found = list[SourceError](), 0, 0
    answers = ask_each(due, partial(fetch_past_rsga, settings), "Bulletins", errors)
    for month, of_month in groupby(answers, key=lambda answer: times.month_name(answer[0])):
        given = dict(of_month)
        present = [rows for rows in given.values() if rows is not None]
        found += len(present)
        stored += bulletins.write_bulletins(store, bulletins.merge(present), replace=False)
        if lacking := given.keys() & _incomplete_days(store, *times.month_bounds(month)):
            # A bulletin that NCEI has, but not whole, will not be mended.
            in_vain |= {day.date(): now if given[day] is None else None for day in lacking}
            _ASKED.write(store, {address: in_vain})
    failures += map(str, errors[:1])
    if not (found or errors) and len(due) >= SUSPECT_ABSENCES:
        failures.append(
            f"NCEI has no bulletin for any of the {len(due)} days from {due[0]:%F}. "
            "Check FLAREPIPE_NCEI_URL."
        )
    return stored


def _incomplete_days(store: Store, start: datetime, end: datetime) -> list[datetime]:
    """The days with an issue time in the period that lack what an RSGA gives."""
    faults: list[str] = []
    stored = bulletins.read_unscreened(store, start, end, faults=faults)
    if faults:  # what is fetched for that month could not be stored
        raise DamagedFileError(faults[0])
    whole = set(screen.possible(stored).drop_nulls(["radio_flux", "p_m_day3"])["issued"])
    issues = ((day, day + bulletins.ISSUE_TIME) for day in times.each_day(start, end))
    return [day for day, issued in issues if start <= issued < end and issued not in whole]
