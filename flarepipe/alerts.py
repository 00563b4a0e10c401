"""What in an issued forecast calls for a person's attention."""

import polars as pl

from flarepipe.forecast.schema import Status
from flarepipe.settings import Settings

_MEANINGS = {
    Status.STALE: "the SHARP records are stale",
    Status.NO_SHARP_DATA: "there are no recent SHARP records",
    Status.TOO_FEW_RECORDS: "the regions have too few good records",
    Status.NO_FLARE_HISTORY: "the recent flares are unknown",
    Status.SHORT_FLARE_HISTORY: "the recent flare history has gaps",
}


def forecast_problems(forecast: pl.DataFrame) -> list[str]:
    """Why the full-disk forecast is a fallback. A Sun without regions is no fault."""
    words = _disk(forecast)["status"][0].split("+")
    faults = [
        _MEANINGS.get(word, word) for word in words if word not in (Status.OK, Status.NO_REGIONS)
    ]
    return [f"The full-disk forecast is a fallback: {' and '.join(faults)}."] if faults else []


def flare_alerts(forecast: pl.DataFrame, settings: Settings) -> list[str]:
    """The full-disk probabilities, over the longest horizon, that reach their set levels."""
    row = _disk(forecast).sort("horizon_hours").row(-1, named=True)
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
