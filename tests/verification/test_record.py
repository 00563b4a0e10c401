from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss

from flarepipe import times
from flarepipe.frames import conform
from flarepipe.verification.record import TOO_FEW, track_records
from flarepipe.verification.results import SCHEMA

START = times.as_utc("2024-01-01")


def verified(count=120, *, every=timedelta(days=1), **columns):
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
    return conform(pl.DataFrame(rows | columns), SCHEMA)


def m_skill(record):
    return record.skill("full_disk", 24, "M")


def test_every_method_is_scored_on_the_rows_with_a_forecast_and_an_outcome():
    number = pl.int_range(pl.len())
    rows = verified().with_columns(
        p_m=pl.when(number >= 5).then("p_m"), observed_m=pl.when(number < 110).then("observed_m")
    )
    [record] = track_records(rows)
    skill, known = m_skill(record), rows[5:110]
    assert (skill.forecasts, skill.events) == (105, known["observed_m"].sum())
    assert "15 not scored" in record.summary
    columns = {
        "flarepipe": "p_m",
        "climatology": "climatology_p_m",
        "persistence": "persistence_p_m",
    }
    for method, column in columns.items():
        brier = brier_score_loss(known["observed_m"], known[column])
        found = skill.brier_skill[method]
        assert found.value == pytest.approx(1 - brier / known["observed_m"].var(ddof=0))
        assert found.low < found.value < found.high
    assert sum(group["rows"] for group in skill.reliability) == 105


def test_hindcasts_scales_and_made_up_suns_are_apart_and_in_sample_rows_nowhere():
    others = [{"mode": "in_sample"}, {"mode": "hindcast"}, {"flux_scale": "as-reported"}]
    parts = [verified(p_m=1.0, **other) for other in [*others, {"synthetic": True}]]
    records = track_records(pl.concat([verified(), *parts]))
    assert [(r.mode, r.flux_scale, r.synthetic, r.rows.height) for r in records] == [
        ("live", "modern", False, 120),
        ("live", "as-reported", False, 120),
        ("live", "modern", True, 120),
        ("hindcast", "modern", False, 120),
    ]
    assert m_skill(records[0]) == m_skill(track_records(verified())[0])


def test_a_time_that_two_models_hindcast_counts_once():
    rows = pl.concat([verified(60, mode="hindcast", model_id="b"), verified(mode="hindcast")])
    [record] = track_records(rows)
    assert m_skill(record).forecasts == 120
    assert record.rows.sort("issue_time")["model_id"].to_list() == ["b"] * 60 + ["a"] * 60


@pytest.mark.parametrize(
    "rows",
    [
        verified(observed_m=np.arange(120) < 9),
        verified(observed_m=np.arange(120) >= 9),
        verified(2880, every=timedelta(hours=1), observed_m=np.arange(2880) < 72),
        verified(40),
    ],
    ids=["few flares", "few quiet days", "three days issued hourly", "short period"],
)
def test_too_few_events_give_no_score(rows):
    skill = m_skill(track_records(rows)[0])
    assert (skill.text("flarepipe"), skill.reliability) == (TOO_FEW, [])
