"""A forecast's values in words, and as a table for a terminal or a log."""

import polars as pl

from flarepipe import console
from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
from flarepipe.forecast.schema import PROBABILITIES
from flarepipe.inputs.delays import STALE_AFTER
from flarepipe.inputs.status import Status
from flarepipe.periods import periods_of
from flarepipe.times import HOUR

_STATUSES: dict[str, str] = {
    Status.LIMB: "too near the limb to measure",
    Status.MISSING_PARAMETERS: "too many magnetic parameters missing",
    Status.REJECTED: "implausible magnetic values were replaced by estimates",
    Status.TOO_FEW_RECORDS: "too few good magnetic records",
    Status.STALE: f"magnetic data over {STALE_AFTER // HOUR} h old",
    Status.NO_SHARP_DATA: "no magnetic data",
    Status.NO_REGIONS: "no numbered regions on the disk",
    Status.NO_FLARE_HISTORY: "recent flares unknown",
    Status.SHORT_FLARE_HISTORY: "flare history incomplete",
}


def reasons(status: str) -> str:
    """Why a row is a fallback; empty if it is none."""
    return ", ".join(_STATUSES.get(word, word) for word in status.split("+") if word != Status.OK)


def percent(probability: float | None) -> str:
    """Never 0% or 100%, which would claim certainty."""
    if probability is None:
        return "?"
    return (
        "<1%" if probability < 0.005 else ">99%" if probability >= 0.995 else f"{probability:.0%}"
    )


def position(latitude: float | None, longitude: float | None) -> str | None:
    """As forecasters write it: N16E54."""
    if latitude is None or longitude is None:
        return None
    north, west = "N" if latitude >= 0 else "S", "W" if longitude >= 0 else "E"
    return f"{north}{abs(latitude):02.0f}{west}{abs(longitude):02.0f}"


def forecast_table(forecast: pl.DataFrame) -> tuple[str, list[str], list[list[object]]]:
    """A title, a header and one line per region, with the horizons side by side."""
    first = forecast.row(0, named=True)
    title = (
        f"Flare forecast issued {first['issue_time']:%Y-%m-%d %H:%M} UTC "
        f"({first['mode']}, model {first['model_id']})"
    )
    if first["synthetic"]:
        title = f"{SYNTHETIC_NOTICE}\n{title}"
    header = ["Region", "HARP", "Position"]
    periods = periods_of(forecast)
    header += [f"{period.name} C+ M+ X" for period in periods]
    lines = []
    for part in forecast.partition_by("scope", "harpnum", "noaa_ars"):
        row = part.row(0, named=True)
        numbers = ",".join(map(str, row["noaa_ars"] or [])) or "unnumbered"
        cells = {
            hours: " ".join(f"{percent(p):>4}" for p in probabilities)
            for hours, *probabilities in part.select("horizon_hours", *PROBABILITIES).rows()
        }
        name = "Full disk" if row["scope"] == "full_disk" else numbers
        line = [name, row["harpnum"], position(row["latitude"], row["longitude"])]
        lines.append([*line, *(cells.get(p.end_hours, "") for p in periods), row["status"]])
    return title, [*header, "Status"], lines


def print_forecast(forecast: pl.DataFrame) -> None:
    console.print_table(*forecast_table(forecast))
    flags = forecast["flags"].explode(empty_as_null=False).unique().sort().to_list()
    meanings = {
        "rejected:": "Implausible in some region, and left out",
        "missing:": "Missing, and estimated from the other parameters",
        "above:": "Above the training range in some region",
    }
    for prefix, meaning in meanings.items():
        if names := [flag.removeprefix(prefix) for flag in flags if flag.startswith(prefix)]:
            console.say(f"{meaning}: {', '.join(names)}")
