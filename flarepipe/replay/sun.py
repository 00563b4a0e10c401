"""What a replay serves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime

import polars as pl

from flarepipe.sharp.records import UTC_TIME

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
