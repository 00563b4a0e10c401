"""The newest flare that SWPC's automatic detection has seen, and whether it is still going on."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic import TypeAdapter

from flarepipe import times
from flarepipe.errors import SourceError
from flarepipe.flares.automatic import LATEST_PRODUCT, WEEK_PRODUCT
from flarepipe.flares.classes import flux_of
from flarepipe.settings import Settings
from flarepipe.sources import noaa
from flarepipe.store import StateFile, Store
from flarepipe.times import HOUR

#: SWPC's clock and ours may differ by this much.
_CLOCK_SLACK = timedelta(minutes=5)
#: SWPC renews the product every minute.
_FROZEN_AFTER = HOUR
_CLASS = re.compile(r"[ABCMX][1-9]\d?(\.\d{1,4})?")


@dataclass(frozen=True)
class LatestFlare:
    start: datetime
    #: With ``goes_class`` and ``flux``, None until the flare has peaked.
    peak: datetime | None
    end: datetime | None
    goes_class: str | None
    #: The class of the X-ray flux at ``seen_at``.
    current_class: str | None
    #: The flux of ``goes_class``, in W/m².
    flux: float | None
    #: The time of SWPC's newest measurement.
    seen_at: datetime

    @property
    def in_progress(self) -> bool:
        """Whether the flare had not ended at ``seen_at``."""
        return self.end is None


#: The flare that was last fetched. Its ``seen_at`` tells how old the news is.
LATEST_FLARE = StateFile[LatestFlare | None](
    "swpc/latest-flare.json", TypeAdapter(LatestFlare | None), "null"
)


def fetch_latest_flare(store: Store, settings: Settings) -> LatestFlare | None:
    """Ask SWPC in one small request, and keep the answer. None if it lists no flare.

    Raises SourceError if SWPC is down, or its reply is frozen or impossible. The flare that was
    kept before then stays.
    """
    product = noaa.fetch_product(settings, LATEST_PRODUCT, "begin_time")
    listed = [row for row in product.rows if row["begin_time"] not in (None, "Unk")]
    flares = [_parse(row, product.as_of) for row in listed]
    flare = max(flares, key=lambda flare: flare.start, default=None)
    if flare and times.now() - flare.seen_at > _FROZEN_AFTER:
        raise SourceError(f"SWPC last updated its latest flare at {flare.seen_at:%F %H:%M} UTC.")
    LATEST_FLARE.write(store, flare)
    return flare


def fetch_weeks_flares(settings: Settings) -> list[LatestFlare]:
    """The automatic list's flares of seven days, but for entries with impossible times."""
    product, flares = noaa.fetch_product(settings, WEEK_PRODUCT, "begin_time"), []
    for row in product.rows:
        with suppress(SourceError):
            flares.append(_parse(row, product.as_of))
    return flares


def _parse(row: Mapping[str, Any], as_of: datetime) -> LatestFlare:
    start, peak, end, measured = (
        times.readable(row.get(key)) for key in ("begin_time", "max_time", "end_time", "time_tag")
    )
    given = [time for time in (start, peak, end) if time]
    if not start or given != sorted(given) or given[-1] > times.now() + _CLOCK_SLACK:
        raise SourceError("The times of SWPC's latest flare are unreadable or impossible.")
    strongest, current = (
        _CLASS.fullmatch(str(row.get(key))) for key in ("max_class", "current_class")
    )
    peaked = strongest if peak else None
    return LatestFlare(
        start=start,
        peak=peak if peaked else None,
        end=end,
        goes_class=peaked[0] if peaked else None,
        current_class=current[0] if current else None,
        flux=flux_of(peaked[0]) if peaked else None,
        seen_at=min(measured or as_of, as_of),
    )
