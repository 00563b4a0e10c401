"""What in an issued forecast calls for a person's attention."""

import polars as pl

from flarepipe import times
from flarepipe.forecast.table import reasons
from flarepipe.inputs.status import Status
from flarepipe.periods import headline_rows
from flarepipe.settings import Settings


def forecast_problems(forecast: pl.DataFrame) -> list[str]:
    """Why the full-disk forecast is a fallback. A Sun without regions is no fault."""
    status, time = _disk(forecast).select("status", "issue_time").row(0)
    if status in (Status.OK, Status.NO_REGIONS):
        return []
    return [f"The full-disk forecast for {time:%F %H:%M} UTC was a fallback: {reasons(status)}."]


def flare_alerts(forecast: pl.DataFrame, settings: Settings) -> list[str]:
    """The full-disk probabilities, over the day ahead, that reach their set levels.

    There are none once its period has ended.
    """
    row = _disk(headline_rows(forecast)).row(0, named=True)
    if row["valid_end"] <= times.now():
        return []
    levels = ("M", row["p_m"], settings.alert_p_m), ("X", row["p_x"], settings.alert_p_x)
    return [
        f"{'SYNTHETIC DATA: ' * row['synthetic']}{probability:.0%} chance of a flare of class "
        f"{letter} or above in the {row['horizon_hours']} hours from {row['issue_time']:%F %H:%M} "
        f"UTC ({row['mode']}, {row['status']})."
        for letter, probability, level in levels
        if probability is not None and probability >= level
    ]


def _disk(forecast: pl.DataFrame) -> pl.DataFrame:
    return forecast.filter(scope="full_disk")
