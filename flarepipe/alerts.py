"""What in an issued forecast calls for a person's attention, and the messages that say so."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import polars as pl
from pydantic import TypeAdapter

from flarepipe import times
from flarepipe.forecast.archive import read_explanation
from flarepipe.forecast.table import percent, position, reasons
from flarepipe.inputs.status import WITHOUT_HISTORY, is_fallback
from flarepipe.periods import headline_disk, headline_rows
from flarepipe.settings import Settings
from flarepipe.sources.clock import SLACK
from flarepipe.store import StateFile, Store

#: An alert ends once the odds are under this share of its level's: 33% for a level of 50%,
CLEAR_ODDS_SHARE = 0.5
#: and the level has not been reached for this long. Probabilities fall fast between two flares.
CLEAR_AFTER = timedelta(hours=6)


@dataclass
class _Told:
    """What the readers of one notification block have been told."""

    block: str = ""
    #: The issue time of the newest forecast that was judged.
    judged: datetime | None = None
    #: For each class (``m``, ``x``) under alert, the last issue time at which it was at its level.
    #: None if it has run out during a fallback: its all-clear is owed, and a rise is news again.
    reached: dict[str, datetime | None] = field(default_factory=dict)


_TOLD = StateFile("alerts/levels.json", TypeAdapter(_Told))


def forecast_problems(forecast: pl.DataFrame) -> list[str]:
    """Why the full-disk forecast is a fallback. A Sun without regions is no fault."""
    status, time = forecast.filter(scope="full_disk").select("status", "issue_time").row(0)
    if not is_fallback(status):
        return []
    return [f"The full-disk forecast for {time:%F %H:%M} UTC was a fallback: {reasons(status)}."]


def input_faults(forecast: pl.DataFrame) -> dict[str, str | None]:
    """That problem for each of the two inputs that the full disk lacks, and None for the other."""
    words = set(filter(is_fallback, headline_disk(forecast)["status"].split("+")))
    lacking = {"Magnetic data": words - WITHOUT_HISTORY, "Flare history": words & WITHOUT_HISTORY}
    return {
        name: forecast_problems(forecast)[0] if found else None for name, found in lacking.items()
    }


def alert_on_levels(
    store: Store, settings: Settings, forecast: pl.DataFrame, send: Callable[[str, str], None]
) -> None:
    """``send(subject, body)`` one message if the forecast starts or ends an alert.

    The change is noted only once it is sent, so after a failure the next forecast sends it.
    A forecast whose period is over, or that is older than one already judged, changes nothing.
    """
    disk = headline_disk(forecast)
    time = disk["issue_time"]
    if disk["valid_end"] <= times.now():
        return
    with _TOLD.editing(store) as told:
        # What was told through another block, or by a run whose clock was ahead, does not count.
        if told.block != settings.notify_block or (told.judged or time) > times.now() + SLACK:
            told.block, told.judged, told.reached = settings.notify_block, time, {}
        if time < (told.judged or time):
            return
        told.judged, raised, cleared = time, [], []
        for letter, level in _levels(settings).items():
            probability, last = disk[f"p_{letter}"], told.reached.get(letter)
            if probability is None:
                continue
            if probability >= level:
                raised += [letter] * (last is None)
                told.reached[letter] = time
            elif letter in told.reached and probability < _clear_level(level):
                if last and time - last < CLEAR_AFTER:
                    continue
                told.reached[letter] = None
                if not forecast_problems(forecast):  # missing data are no sign of a quiet Sun
                    cleared.append(letter)
                    del told.reached[letter]
        if raised or cleared:
            # One that has run out is named only to keep back an all-clear.
            standing = [c for c, at in told.reached.items() if c not in raised and (at or cleared)]
            send(*_message(store, settings, forecast, raised, cleared, standing))


def describe_levels(settings: Settings) -> str:
    """When alerts start and end, in words."""
    return " ".join(
        f"An alert for class {letter.upper()} starts at {level:.0%} and ends under "
        f"{_clear_level(level):.0%}."
        for letter, level in _levels(settings).items()
    )


def _levels(settings: Settings) -> dict[str, float]:
    return {"m": settings.alert_p_m, "x": settings.alert_p_x}


def _clear_level(level: float) -> float:
    return CLEAR_ODDS_SHARE * level / (1 - level + CLEAR_ODDS_SHARE * level)


def _message(
    store: Store,
    settings: Settings,
    forecast: pl.DataFrame,
    raised: list[str],
    cleared: list[str],
    standing: list[str],
) -> tuple[str, str]:
    rows = headline_rows(forecast)
    disk = rows.filter(scope="full_disk").row(0, named=True)
    explanation = read_explanation(store, forecast)
    change = explanation.change if explanation else None
    lines = []
    for letter in raised + cleared:
        column, level = f"p_{letter}", _levels(settings)[letter]
        lines.append(
            f"{percent(disk[column])} chance of a flare of class {letter.upper()} or above in the "
            f"{disk['horizon_hours']} hours from {disk['issue_time']:%F %H:%M} UTC: "
            f"{'at or above' if letter in raised else 'well below'} the level of {level:.0%}."
        )
        if (regions := rows.filter(pl.col("scope") != "full_disk").drop_nulls(column)).height:
            leading = regions.top_k(1, by=column).row(0, named=True)
            lines.append(f"Leading region: {_region_name(leading)}, {percent(leading[column])}.")
        if change and letter in change.parts:
            lines.append(
                f"It was {percent(change.before[letter])} at {change.since:%F %H:%M} UTC: "
                f"{change.text(letter)}."
            )
    lines += [
        f"The alert for class {c.upper()} stands: {percent(disk[f'p_{c}'])}." for c in standing
    ]
    lines += forecast_problems(forecast)
    lines.append(settings.site_url or store.site.location("index.html"))
    subject = "flare alert" if raised else "all clear"
    if standing and not raised:
        subject = f"class {cleared[0].upper()} alert ended, class {standing[0].upper()} stands"
    return subject, "SYNTHETIC DATA: " * disk["synthetic"] + "\n".join(lines)


def _region_name(row: dict) -> str:
    numbers = ", ".join(map(str, row["noaa_ars"] or []))
    name = f"NOAA {numbers}" if numbers else f"HARP {row['harpnum']}"
    place = position(row["latitude"], row["longitude"])
    return f"{name} at {place}" if place else name
