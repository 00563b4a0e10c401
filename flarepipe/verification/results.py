"""Each forecast row with its outcome: a Parquet file per month of issue, redone when stale."""

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl
from pydantic import TypeAdapter

from flarepipe import times
from flarepipe.flares.catalogue import load_catalogue, read_ledger
from flarepipe.forecast.archive import issued_files, read_forecasts
from flarepipe.forecast.outcomes import OBSERVED, PERSISTENCE, add_outcomes, with_thresholds
from flarepipe.forecast.schema import GAP, PROBABILITIES
from flarepipe.forecast.schema import SCHEMA as FORECAST
from flarepipe.frames import conform
from flarepipe.model import registry
from flarepipe.settings import Settings
from flarepipe.sharp.records import stored_months
from flarepipe.store import Store

CLIMATOLOGY = [f"climatology_{name}" for name in PROBABILITIES]
SCHEMA = pl.Schema(
    [*FORECAST.items(), *((name, pl.Float64()) for name in OBSERVED + PERSISTENCE + CLIMATOLOGY)]
)
_LEDGER = "months.json"
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class _Entry:
    """What a month was scored from, when its next period ends, and its file's stamp."""

    inputs: str
    next_end: int
    file: str


_ENTRIES = TypeAdapter(dict[str, _Entry])


def verify(store: Store, settings: Settings) -> int:
    """Score the forecasts whose period has passed, and count the rows that are new or changed.

    Each is scored on the flux scale that it was issued on, whatever the settings say now.
    """
    if not (stamps := _input_stamps(store)):
        return 0
    changed, state = 0, store.state("verification")
    with store.lock("verification"):
        ledger = state.read_rebuildable(_LEDGER, _ENTRIES.validate_json) or {}
        files = store.verification.files()
        before, now = dict(ledger), times.now()
        for month, inputs in stamps.items():
            name, entry = f"{month}.parquet", ledger.get(month)
            intact = entry and entry.file == files.get(name)
            if entry and intact and entry.inputs == inputs and now.timestamp() < entry.next_end:
                continue
            forecasts = read_forecasts(store, *times.month_bounds(month))
            ended = pl.col("valid_end") <= now
            scored = _score(store, forecasts.filter(ended))
            stored = store.verification.read_frame(name) if intact else None
            if stored is None or not scored.equals(stored):
                store.verification.write_frame(name, scored)
                changed += _count_news(scored, stored)
            ends = forecasts.filter(~ended)["valid_end"].dt.epoch("s")
            ledger[month] = _Entry(
                inputs, min(ends, default=2**53), store.verification.files()[name]
            )
        if ledger != before:
            state.write_bytes(_LEDGER, _ENTRIES.dump_json(ledger, indent=1))
    return changed


def read_verified(
    store: Store, start: datetime | None = None, end: datetime | None = None
) -> pl.DataFrame:
    """The scored rows that were issued from ``start`` on and whose period was over by ``end``."""
    frames = [pl.DataFrame(schema=SCHEMA)]
    for month in store.verification.months():
        first, last = times.month_bounds(month)
        wanted = (start is None or last > start) and (end is None or first < end)
        if wanted and (frame := store.verification.read_frame(f"{month}.parquet")) is not None:
            frames.append(conform(frame, SCHEMA))
    rows = pl.concat(frames)
    if start is not None:
        rows = rows.filter(pl.col("issue_time") >= start)
    return rows if end is None else rows.filter(pl.col("valid_end") <= end)


def _input_stamps(store: Store) -> dict[str, str]:
    """For each month with forecasts, a digest of all that its outcomes depend on."""
    issued = defaultdict(list)
    for name, time in issued_files(store).items():
        issued[times.month_name(time)].append(name)
    flares, records = read_ledger(store), stored_months(store, "nrt")
    stamps = {}
    for month, names in issued.items():
        start, end = times.month_bounds(month)
        # Periods reach into the months on either side, and a live patch's number can come late.
        nearby = times.months_between(start - _DAY, end + _DAY)
        inputs = [names, *([flares.get(name), records.get(name)] for name in nearby)]
        stamps[month] = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
    return stamps


def _score(store: Store, forecasts: pl.DataFrame) -> pl.DataFrame:
    parts = [pl.DataFrame(schema=SCHEMA)]
    for (scale, model_id), rows in forecasts.group_by("flux_scale", "model_id"):
        reach = timedelta(hours=max(rows["horizon_hours"]), seconds=1)
        first, last = min(rows["issue_time"]), max(rows["issue_time"])
        catalogue = load_catalogue(store, scale, first - GAP - reach, last + reach)
        rows = _add_climatology(store, add_outcomes(store, rows, catalogue), scale, model_id)
        parts.append(conform(rows, SCHEMA))
    return pl.concat(parts).sort("issue_time", "model_id", "mode", maintain_order=True)


def _add_climatology(store: Store, rows: pl.DataFrame, scale: str, model_id: str) -> pl.DataFrame:
    # If the model's folder was deleted, the bundled model's event rates stand in.
    card = registry.stored_card(store, model_id) or registry.bundled_card()
    return with_thresholds(rows, card) if card.spec.flux_scale == scale else rows


def _count_news(scored: pl.DataFrame, stored: pl.DataFrame | None) -> int:
    """The rows with an outcome that the stored ones lack."""
    known = scored.filter(pl.any_horizontal(pl.col(OBSERVED).is_not_null()))
    if stored is None:
        return known.height
    keys = ["issue_time", "model_id", "horizon_hours", "scope", "harpnum", "noaa_ars", *OBSERVED]
    return known.join(stored, on=keys, how="anti", nulls_equal=True).height
