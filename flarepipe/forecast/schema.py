"""The columns of a forecast."""

import polars as pl

from flarepipe.frames import UTC_TIME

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
