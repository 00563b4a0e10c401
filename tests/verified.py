"""Made-up verified rows, for the tests of scores."""

from datetime import timedelta

import numpy as np
import polars as pl

from flarepipe import times
from flarepipe.frames import conform
from flarepipe.verification.files import SCHEMA, MonthFiles

START, DAY = times.as_utc("2024-01-01"), timedelta(days=1)


def verified(count=120, *, every=DAY, **columns):
    """Reliable full-disk forecasts of M flares, with their outcomes."""
    rng = np.random.default_rng(0)
    chance = rng.random(count)
    observed = (rng.random(count) < chance).astype(float)
    rows = {
        "issue_time": [START + n * every for n in range(count)],
        "scope": "full_disk",
        "horizon_hours": 24,
        "mode": "live",
        "model_id": "a",
        "flux_scale": "modern",
        "synthetic": False,
        "p_m": chance,
        "observed_m": observed,
        "persistence_p_m": np.roll(observed, 1),
        "climatology_p_m": 0.2,
    }
    issued = pl.col("issue_time")
    period = {"valid_start": issued, "valid_end": issued + DAY}
    return conform(pl.DataFrame(rows | columns).with_columns(**period), SCHEMA)


def write_verified(store, rows):
    for (first,), month in rows.group_by(pl.col("issue_time").dt.truncate("1mo")):
        MonthFiles(store, times.month_name(first)).write(month)
