"""What a replay serves."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Self

import polars as pl

from flarepipe.frames import UTC_TIME
from flarepipe.times import Span

FLARE_SCHEMA = pl.Schema(
    {
        "start": UTC_TIME,
        "peak": UTC_TIME,
        "end": UTC_TIME,
        "goes_class": pl.String(),
        "noaa_ar": pl.Int32(),
        "latitude": pl.Float32(),
        "longitude": pl.Float32(),  # west positive
        "satellite": pl.String(),
    }
)
#: Added to a HARP's definitive number to give its near-real-time one.
NRT_NUMBER_OFFSET = 5000
#: No cosmic-ray list, as in nearly every live record.
NRT_QUALITY = 0x400


@dataclass(frozen=True)
class Sun:
    """Observations of ``[start, end)``. Use `dataclasses.replace` to vary them."""

    start: datetime
    end: datetime
    #: Definitive and near-real-time records, in the store's schema and sorted by time.
    records: pl.DataFrame
    nrt: pl.DataFrame
    flares: pl.DataFrame
    #: Daily event reports to serve verbatim. Other days' are written from `flares`.
    reports: Mapping[date, bytes] = field(default_factory=dict)
    synthetic: bool = True
    #: The RSGA bulletins of a real Sun, by their day of issue. A synthetic one makes up its own.
    bulletins: Mapping[date, bytes] = field(default_factory=dict)
    #: Flares that show in the X-ray flux and are in no list.
    unlisted: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=FLARE_SCHEMA))
    #: The periods in which GOES measures nothing.
    outages: tuple[Span, ...] = ()

    def with_silent_lists(self, start: datetime, end: datetime) -> Self:
        """No list has the flares that peak in ``[start, end)``, but the X-ray flux shows them."""
        silent = pl.coalesce("peak", "start").is_between(start, end, "left")
        reports = {d: r for d, r in self.reports.items() if not start.date() <= d <= end.date()}
        unlisted = pl.concat([self.unlisted, self.flares.filter(silent)])
        return replace(self, flares=self.flares.filter(~silent), unlisted=unlisted, reports=reports)

    def with_goes_outage(self, start: datetime, end: datetime) -> Self:
        """The lists are silent in ``[start, end)``, and the X-ray flux is 0."""
        return replace(self.with_silent_lists(start, end), outages=(*self.outages, (start, end)))
