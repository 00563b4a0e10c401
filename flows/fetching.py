"""Fetching what a live forecast needs, from each service no more often than its data change."""

from datetime import datetime, timedelta
from functools import partial

from pydantic import AwareDatetime, TypeAdapter

from flarepipe.flares.fetch import fetch_flares
from flarepipe.inputs.delays import GAP
from flarepipe.inputs.gather import RECORD_DAYS
from flarepipe.inputs.history import HISTORY_DAYS
from flarepipe.settings import Settings
from flarepipe.sharp.fetch import fetch_recent
from flarepipe.store import StateFile, Store
from flarepipe.swpc.fetch import NEEDED_FOR, fetch_bulletins
from flarepipe.swpc.regions import fetch_swpc_regions

from .steps import Outcomes, step, surviving

#: How long each is left alone once it was asked. SWPC's flares change by the minute.
_RESTS = {
    "records": timedelta(minutes=12),
    "bulletins": timedelta(minutes=50),
    "regions": timedelta(hours=3),
    # NCEI and HEK. Over a day, which leaves them to the daily run unless that was lost.
    "archives": timedelta(hours=26),
}
#: SWPC edits a day's flares for three more. Older days are fetched along with the archives.
_EDITED_FOR = timedelta(days=4)
_ASKED = StateFile("live/asked.json", TypeAdapter(dict[str, AwareDatetime]))


def fetch_live(
    store: Store, settings: Settings, until: datetime, *, longer_rest: timedelta | None = None
) -> Outcomes:
    """Fetch for a forecast at ``until``. Failures of JSOC and the store are problems.

    Without ``longer_rest`` every service is asked. With it, only those that have had their rest
    and that much more.
    """
    asked = _ASKED.read(store)
    due = [
        name
        for name, rest in _RESTS.items()
        if longer_rest is None
        or name not in asked
        or not timedelta() <= until - asked[name] < rest + longer_rest
    ]
    outcomes = Outcomes()

    def note_asked(*names: str) -> None:
        asked.update({name: until for name in names if name in due})
        with surviving(outcomes.warnings):
            _ASKED.write(store, asked)

    # Noted beforehand, so that a run which follows does not wait for the same silent service.
    note_asked("records", "regions", "bulletins")
    if "records" in due:
        since = until - timedelta(days=RECORD_DAYS)
        outcomes.attempt("Fetch SHARP records", lambda: fetch_recent(store, settings, since, until))
    if "regions" in due:
        with surviving(outcomes.warnings):
            step("Fetch SWPC's regions", lambda: fetch_swpc_regions(store, settings))
    if "bulletins" in due:
        with surviving(outcomes.warnings):
            oldest = until - NEEDED_FOR
            step("Fetch SWPC's bulletins", lambda: fetch_bulletins(store, settings, oldest, until))
    archives = "archives" in due
    first = until - (GAP + timedelta(days=HISTORY_DAYS) if archives else _EDITED_FOR)
    fetch = partial(fetch_flares, store, settings, archives=archives, for_forecast=True)
    if flares := outcomes.attempt("Fetch flares", lambda: fetch(first, until)):
        outcomes.warnings += flares.failures.values()
        # Noted afterwards: a first run that is killed must not leave a day without the history.
        if archives:
            note_asked("archives")
    return outcomes
