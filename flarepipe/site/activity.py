"""What the Sun has done in the last day: its X-ray flux, its flares, and the latest of them."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from flarepipe.errors import StoreError
from flarepipe.flares import xrays
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.classes import LETTER_FLUX, class_name
from flarepipe.flares.schema import FLARE, FLUX_COLUMNS
from flarepipe.settings import FluxScale
from flarepipe.site.wording import flare_name
from flarepipe.store import MonthlyTable, Store
from flarepipe.swpc.latest import LATEST_FLARE, LatestFlare
from flarepipe.times import DAY

SHOWN = DAY
#: For this long after it was last seen going on, a flare is news.
_NEWS_FOR = timedelta(hours=3)
#: The lists are fetched every hour.
_USUAL_LAG = timedelta(minutes=90)


@dataclass(frozen=True)
class Activity:
    start: datetime
    end: datetime
    #: ``time`` and ``flux`` for each minute that GOES measured.
    xrays: pl.DataFrame
    #: The listed flares of class C and up.
    flares: list[dict[str, Any]]
    #: A flare in progress or just ended.
    latest: LatestFlare | None
    #: Where the lists stop, if that is in this day and well before its end.
    listed_until: datetime | None

    @property
    def counts(self) -> list[int]:
        """The flares of class C, M and X."""
        above = [sum(f["flux"] >= LETTER_FLUX[letter] for f in self.flares) for letter in "CMX"]
        return [above[0] - above[1], above[1] - above[2], above[2]]

    def strongest_flux(self, every: timedelta) -> list[tuple[datetime, float]]:
        """The start and the highest flux of each step that was measured."""
        return self.xrays.group_by_dynamic("time", every=every).agg(pl.max("flux")).rows()


def read_activity(store: Store, flux_scale: FluxScale, end: datetime) -> Activity:
    """The day up to ``end``. Nothing later is in it, whatever the store holds."""
    start = end - SHOWN
    latest = LATEST_FLARE.read(store)
    if latest and not end - _NEWS_FOR <= (latest.end or latest.seen_at) <= end:
        latest = None
    flares = read_flares(store, flux_scale, start, end)
    # The latest flare is asked for every few minutes, and the lists only for each issue.
    if latest and latest.peak and (latest.flux or 0) >= LETTER_FLUX["C"]:
        seen = {
            "peak": latest.peak,
            "noaa_ar": None,
            "flux": latest.flux,
            "name": latest.goes_class,
        }
        flares += [seen] if all(flare["peak"] < latest.start for flare in flares) else []
    until = None
    with suppress(StoreError):  # `flarepipe status` names the damaged file
        ends = load_catalogue(store, flux_scale, start, end).coverage["end"]
        until = ends[-1] if len(ends) and ends[-1] < end - _USUAL_LAG else None
    flux = xrays.table(store).read(start, end).drop_nulls()
    return Activity(start, end, flux, flares, latest, until)


def read_flares(
    store: Store, flux_scale: str, start: datetime, end: datetime, least: float = LETTER_FLUX["C"]
) -> list[dict[str, Any]]:
    """In order, each with its ``flux`` on this scale and the ``name`` to call it by."""
    columns = ["peak", "noaa_ar", "latitude", "longitude", *FLUX_COLUMNS.values()]
    listed = MonthlyTable(store.flares, FLARE, "peak", disposable=True).read(start, end, columns)
    listed = listed.with_columns(flux=FLUX_COLUMNS[flux_scale]).filter(pl.col("flux") >= least)
    return [
        flare | {"name": flare_name(flare["flux"], class_name(flare["flux_reported"]))}
        for flare in listed.sort("peak").to_dicts()
    ]
