from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss

from flarepipe.verification.record import print_records, recent_outcomes, records_of, track_records
from flarepipe.verification.standing import TOO_FEW
from flarepipe.verification.sums import add_up, keep_sums
from tests.verified import DAY, START, verified, write_verified


def scored(rows):
    return records_of(add_up(rows))


def brier_skill(rows, column):
    brier = brier_score_loss(rows["observed_m"], rows[column])
    return pytest.approx(1 - brier / rows["observed_m"].var(ddof=0))


def m_skill(record):
    return record.skill("full_disk", 24, "M")


def test_every_method_is_scored_on_the_rows_with_a_forecast_and_an_outcome():
    number = pl.int_range(pl.len())
    rows = verified().with_columns(
        p_m=pl.when(number >= 5).then("p_m"), observed_m=pl.when(number < 110).then("observed_m")
    )
    [record] = scored(rows)
    skill, known = m_skill(record), rows[5:110]
    assert (skill.overall.forecasts, skill.overall.events) == (105, known["observed_m"].sum())
    assert "15 not scored" in record.summary
    columns = {
        "flarepipe": "p_m",
        "climatology": "climatology_p_m",
        "persistence": "persistence_p_m",
    }
    for method, column in columns.items():
        found = skill.overall.brier_skill[method]
        assert found.value == brier_skill(known, column)
        assert found.low < found.value < found.high
    assert sum(group["rows"] for group in skill.reliability) == 105
    assert skill.overall.brier_skill.keys() == columns.keys()
    assert (skill.overall.verdict(), skill.beside_swpc) == ("better", None)


@pytest.mark.parametrize(
    ("swpc", "verdict"),
    [
        (1 - pl.col("p_m"), "better"),
        (pl.col("observed_m") * 0.9, "worse"),
        (pl.col("p_m") + 0.01 * (-1) ** pl.int_range(pl.len()), "too close to tell"),
    ],
)
def test_swpc_is_beside_us_on_the_rows_that_both_forecast(swpc, verdict, capsys):
    rows = verified().with_columns(
        swpc_p_m=pl.when(pl.int_range(pl.len()) >= 30).then(swpc.clip(0, 1)),
        without_swpc_p_m=pl.col("p_m") / 2,
    )
    [record] = scored(rows)
    beside, shared = m_skill(record).beside_swpc, rows[30:]
    assert (beside.forecasts, m_skill(record).overall.forecasts) == (90, 120)
    for method, column in ("flarepipe", "p_m"), ("without_swpc", "without_swpc_p_m"):
        assert beside.brier_skill[method].value == brier_skill(shared, column)
        theirs = beside.brier_skill[method].value - beside.lead[method].value
        assert theirs == beside.brier_skill["swpc"].value == brier_skill(shared, "swpc_p_m")
    assert beside.verdict() == verdict
    print_records([record])
    printed = capsys.readouterr().out
    assert f"{verdict}: {beside.lead['flarepipe'].text()}" in printed
    assert "two hours after SWPC" in printed


def test_updates_have_a_record_of_their_own():
    hourly = verified(120 * 24, every=DAY / 24)
    daily, updates = scored(hourly)
    assert (daily.kind, updates.kind) == ("daily", "updates")
    assert m_skill(daily).overall == m_skill(scored(hourly[::24])[0]).overall
    assert m_skill(updates).overall.forecasts == 120 * 23


@pytest.mark.parametrize("kept", [False, True])
def test_a_record_from_the_store_knows_only_the_periods_that_were_over(store, kept):
    rows, end = verified(), START + 100.5 * DAY
    write_verified(store, rows.with_columns(p_m=0.5))
    keep_sums(store)
    write_verified(store, rows)
    if kept:
        keep_sums(store)
    [record] = track_records(store, end=end)
    assert m_skill(record).overall.brier_skill["flarepipe"].value == brier_skill(rows[:100], "p_m")
    assert recent_outcomes(store, record, START + 90 * DAY, end).equals(rows[90:100])
    assert 60 <= m_skill(track_records(store, START + 60 * DAY)[0]).overall.forecasts < 74


def test_hindcasts_scales_and_made_up_suns_are_apart_and_in_sample_rows_nowhere():
    others = [{"mode": "in_sample"}, {"mode": "hindcast"}, {"flux_scale": "as-reported"}]
    parts = [verified(p_m=1.0, **other) for other in [*others, {"synthetic": True}]]
    records = scored(pl.concat([verified(), *parts]))
    assert [(r.kind, r.flux_scale, r.synthetic, m_skill(r).overall.forecasts) for r in records] == [
        ("daily", "modern", False, 120),
        ("daily", "as-reported", False, 120),
        ("daily", "modern", True, 120),
        ("hindcast", "modern", False, 120),
    ]
    assert m_skill(records[0]).overall == m_skill(scored(verified())[0]).overall


def test_a_time_that_two_models_hindcast_counts_once():
    first = verified(mode="hindcast")
    last = first[:60].with_columns(model_id=pl.lit("b"), p_m=0.5)
    [record] = scored(pl.concat([last, first]))
    skill = m_skill(record).overall.brier_skill["flarepipe"]
    assert skill.value == brier_skill(pl.concat([last, first[60:]]), "p_m")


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
    skill = m_skill(scored(rows)[-1])
    assert (skill.overall.verdict(), skill.reliability) == (TOO_FEW, [])
