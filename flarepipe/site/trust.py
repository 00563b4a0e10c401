"""How far to trust a forecast: each track record as it stood at the issue, and its big flares."""

from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.site.activity import read_flares
from flarepipe.site.regions import Row
from flarepipe.store import Store
from flarepipe.verification.record import Record, Skill, recent_outcomes, track_records

TRACK_RECORD_DAYS = 365
RECENT_DAYS = 60
#: M5, where radio blackouts of level R2 begin.
BIG_FLUX = 5 * LETTER_FLUX["M"]


@dataclass(frozen=True)
class JudgedFlare:
    """The strongest flare of a forecast's period."""

    flare: Row
    forecast: Row
    #: ``m`` or ``x``: the class of the probability that should have warned of it.
    letter: str
    called: bool


@dataclass(frozen=True)
class Trust:
    record: Record
    #: Of the full disk's M+ in the day ahead.
    skill: Skill | None
    #: The record's rows of that period in the last ``RECENT_DAYS``, and their big flares.
    recent: list[Row]
    big_flares: list[JudgedFlare]


def read_trust(store: Store, issue: Row, alert_levels: dict[str, float]) -> list[Trust]:
    """The daily forecasts first. Updates have scores only: each flare would be in 24 of them."""
    time, hours, found = issue["issue_time"], issue["horizon_hours"], []
    start = time - timedelta(days=RECENT_DAYS)
    for record in track_records(store, time - timedelta(days=TRACK_RECORD_DAYS), time):
        if (record.flux_scale, record.synthetic) != (issue["flux_scale"], issue["synthetic"]):
            continue
        recent, big = [], []
        if record.kind != "updates":
            rows = recent_outcomes(store, record, start, time).filter(horizon_hours=hours)
            flares = read_flares(store, record.flux_scale, start, time, BIG_FLUX)
            recent, big = rows.to_dicts(), _big_flares(rows, flares, alert_levels)
        found.append(Trust(record, record.skill("full_disk", hours, "M"), recent, big))
    return found


def _big_flares(
    rows: pl.DataFrame, flares: list[Row], alert_levels: dict[str, float]
) -> list[JudgedFlare]:
    """Newest first. A flare that lies in several periods is judged by the last forecast of it."""
    found: dict[object, JudgedFlare] = {}
    for row in rows.to_dicts():
        inside = [f for f in flares if row["valid_start"] < f["peak"] <= row["valid_end"]]
        if flare := max(inside, key=lambda f: f["flux"], default=None):
            letter = "x" if flare["flux"] >= LETTER_FLUX["X"] else "m"
            called = (row[f"p_{letter}"] or 0) >= alert_levels[letter]
            found[flare["peak"]] = JudgedFlare(flare, row, letter, called)
    return list(reversed(found.values()))
