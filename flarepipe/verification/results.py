"""Each forecast row with its outcome: a Parquet file per month of issue, redone when stale."""

from collections import defaultdict
from datetime import datetime, timedelta

import polars as pl

from flarepipe import times
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.refresh import merged_months
from flarepipe.forecast.archive import issued_files, read_forecasts
from flarepipe.forecast.schema import PROBABILITIES
from flarepipe.forecast.schema import SCHEMA as FORECAST
from flarepipe.frames import conform
from flarepipe.inputs.delays import GAP
from flarepipe.model import registry
from flarepipe.settings import Settings
from flarepipe.sharp.records import stored_months
from flarepipe.store import Store
from flarepipe.store.ledger import Ledger, digest
from flarepipe.store.monthly import MonthlyTable
from flarepipe.verification.outcomes import OBSERVED, PERSISTENCE, add_outcomes, with_thresholds

CLIMATOLOGY = [f"climatology_{name}" for name in PROBABILITIES]
SCHEMA = pl.Schema(
    [*FORECAST.items(), *((name, pl.Float64()) for name in OBSERVED + PERSISTENCE + CLIMATOLOGY)]
)
_DAY = timedelta(days=1)


def verify(store: Store, settings: Settings) -> int:
    """Score the forecasts whose period has passed, and count the rows that are new or changed.

    Each is scored on the flux scale that it was issued on, whatever the settings say now.
    """
    if not (inputs := _month_inputs(store)):
        return 0
    changed, now = 0, times.now()
    ledger = Ledger(store.verification, store.state("verification"), required=["next_end"])
    with store.lock("verification"):
        # A month goes stale by itself too: at ``next_end`` another of its periods has passed.
        entries = ledger.current(inputs)
        for month in inputs:
            if month in entries and now.timestamp() < entries[month]["next_end"]:
                continue
            forecasts = read_forecasts(store, *times.month_bounds(month))
            ended = pl.col("valid_end") <= now
            scored = _score(store, forecasts.filter(ended))
            stored = store.verification.read_frame(f"{month}.parquet", disposable=True)
            if stored is None or not scored.equals(stored):
                store.verification.write_frame(f"{month}.parquet", scored)
                changed += _count_news(scored, stored)
            ends = forecasts.filter(~ended)["valid_end"].dt.epoch("s")
            entries[month] = {"next_end": min(ends, default=2**53)}
        ledger.write(inputs, entries)
    return changed


def read_verified(
    store: Store, start: datetime | None = None, end: datetime | None = None
) -> pl.DataFrame:
    """The scored rows that were issued from ``start`` on and whose period was over by ``end``."""
    if not (months := store.verification.months()):
        return SCHEMA.to_frame()
    first, last = times.month_bounds(min(months))[0], times.month_bounds(max(months))[1]
    rows = MonthlyTable(store.verification, SCHEMA, "issue_time").read(start or first, end or last)
    return rows if end is None else rows.filter(pl.col("valid_end") <= end)


def _month_inputs(store: Store) -> dict[str, str]:
    """For each month with forecasts, a digest of all that its outcomes depend on."""
    issued = defaultdict(list)
    for name, time in issued_files(store).items():
        issued[times.month_name(time)].append(name)
    flares, records = merged_months(store), stored_months(store, "nrt")
    inputs = {}
    for month, names in issued.items():
        start, end = times.month_bounds(month)
        # Periods reach into the months on either side, and a live patch's number can come late.
        nearby = times.months_between(start - _DAY, end + _DAY)
        inputs[month] = digest([names, *([flares.get(m), records.get(m)] for m in nearby)])
    return inputs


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
    return known.join(conform(stored, SCHEMA), on=keys, how="anti", nulls_equal=True).height
