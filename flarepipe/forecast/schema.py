"""The columns of a forecast."""

from datetime import datetime

import polars as pl

from flarepipe import times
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
#: The rows of daily forecasts, which are the forecasts of record. All other issues are updates.
DAILY = pl.col("issue_time") == pl.col("issue_time").dt.truncate("1d")
#: The flag of a live update that the hourly schedule or the flare watch issued.
AUTOMATIC = "automatic"


def is_daily(issue_time: datetime) -> bool:
    return issue_time == times.floor_day(issue_time)


def flag_automatic(forecast: pl.DataFrame) -> pl.DataFrame:
    """Add the flag, unless the forecast is a daily one or is not live."""
    flagged = pl.col("flags").fill_null([]).list.concat(pl.lit(AUTOMATIC))
    update = ~DAILY & (pl.col("mode") == "live")
    return forecast.with_columns(flags=pl.when(update).then(flagged).otherwise("flags"))
