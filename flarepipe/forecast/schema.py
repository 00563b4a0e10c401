"""The columns of a forecast, and the words of its ``status``."""

from datetime import timedelta
from enum import StrEnum

import polars as pl

from flarepipe.frames import UTC_TIME

#: A forecast uses only what was observed at least this long before its issue time.
GAP = timedelta(hours=2)
#: A patch whose newest record is older than this, at the issue time, is stale.
STALE_AFTER = timedelta(hours=6)

PROBABILITIES = ["p_c", "p_m", "p_x"]
SCHEMA = pl.Schema(
    {
        "issue_time": UTC_TIME,
        "valid_start": UTC_TIME,
        "valid_end": UTC_TIME,
        "horizon_hours": pl.Int32(),
        "scope": pl.String(),
        "harpnum": pl.Int32(),
        "noaa_ars": pl.List(pl.Int32()),
        "latitude": pl.Float32(),
        "longitude": pl.Float32(),
        **dict.fromkeys(PROBABILITIES, pl.Float64()),
        "status": pl.String(),
        "data_end": UTC_TIME,
        "model_id": pl.String(),
        "mode": pl.String(),
        "series": pl.String(),  # whose HARP numbers these are
        "flux_scale": pl.String(),
        "flags": pl.List(pl.String()),  # cautions that do not make the row a fallback
        "synthetic": pl.Boolean(),
    }
)


class Status(StrEnum):
    """A row's status is ``ok``, or one or two of the others joined by ``+``."""

    OK = "ok"
    LIMB = "beyond_70_degrees"
    TOO_FEW_RECORDS = "too_few_records"
    MISSING_PARAMETERS = "missing_parameters"
    REJECTED = "rejected_values"
    STALE = "stale"
    NO_SHARP_DATA = "no_sharp_data"
    NO_REGIONS = "no_regions"
    NO_FLARE_HISTORY = "no_flare_history"
    SHORT_FLARE_HISTORY = "short_flare_history"
