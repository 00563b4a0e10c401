"""Wrong magnetic values give a right forecast or a labelled one, and real ones pass."""

from dataclasses import replace
from datetime import timedelta
from functools import cache

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flarepipe import load_dataset, times
from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.flares.importing import import_flares
from flarepipe.forecast.issue import compute_forecast
from flarepipe.frames import conform
from flarepipe.health import check_health
from flarepipe.inputs.gather import gather
from flarepipe.model.registry import bundled_card
from flarepipe.parameters import DEFAULT_PARAMETERS, SIZEABLE_FLUX
from flarepipe.sharp.importing import import_sharp
from flarepipe.sharp.keywords import to_records
from flarepipe.sharp.records import SCHEMA, write_records
from flarepipe.sharp.screen import rejected_names, screen
from tests.issuing import fetch_and_issue
from tests.making import T0, add_flares, hours, patch

TOTALS = "USFLUX", "TOTUSJZ", "TOTUSJH", "ABSNJZH", "SAVNCPP", "TOTPOT", "AREA_ACR"
SPOILS = {
    "zero": lambda value: value * 0,
    "smaller": lambda value: value / 1000,
    "larger": lambda value: value * 1000,
    "filled": lambda value: value * 0 - 9999,
    "negated": lambda value: -value,
}
#: The last record, the last hour, the window, and as far back as anything looks.
SPANS = [timedelta(hours=count) for count in (0.2, 1, 12, 200)]
spoilings = given(
    st.sampled_from(DEFAULT_PARAMETERS), st.sampled_from(list(SPOILS)), st.sampled_from(SPANS)
)


def spoiled(records, name, how, since):
    wrong = SPOILS[how](pl.col(name))
    return records.with_columns(
        pl.when(pl.col("time") > since).then(wrong).otherwise(name).alias(name)
    )


def day_ahead(store, records, at):
    write_records(store, "nrt", records)
    rows = compute_forecast(store, bundled_card(), at).filter(horizon_hours=24)
    return {row["harpnum"]: row for row in rows.to_dicts() if row["harpnum"] or not row["noaa_ars"]}


def check_spoiling(store, records, at, examples):
    records = records.filter(pl.col("time").is_between(at - timedelta(days=4), at))
    clean = day_ahead(store, records, at)
    leader = max((row for row in clean.values() if row["harpnum"]), key=lambda r: r["p_m"] or 0)
    assert leader["p_m"] > 0.2
    assert leader["status"] == clean[None]["status"] == "ok"

    @settings(max_examples=examples)
    @spoilings
    def check(name, how, span):
        found = day_ahead(store, spoiled(records, name, how, at - timedelta(hours=2) - span), at)
        for harpnum, row in found.items():
            assert row["status"] != "ok" or abs(row["p_m"] - clean[harpnum]["p_m"]) < 0.1

    check()


def test_spoiling_a_parameter_moves_little_or_is_labelled(store):
    add_flares(store, [(-hour, "M1.5", 13600) for hour in range(3, 40, 9)])
    check_spoiling(store, patch(1, -96, 0, size=8.0), T0, 25)


@cache
def real_records(archive, year):
    path = archive / "sharp" / f"hmi.sharp_cea_720s_{year}.parquet"
    return conform(to_records(pl.read_parquet(path)), SCHEMA).sort("harpnum", "time")


@pytest.mark.parametrize("day", ["2014-10-24", "2011-02-15"])
def test_spoiling_a_real_region_moves_little_or_is_labelled(store, archive, day):
    import_flares(store, list(archive.glob("flares/*.csv")))
    check_spoiling(store, real_records(archive, day[:4]), times.as_utc(day), 20)


def test_real_regions_keep_their_status(store, archive):
    write_records(store, "definitive", real_records(archive, "2014"))
    import_sharp(store, list(archive.glob("live-week-2026/*.csv")), "nrt")
    for start, end, every in ("2014-01-01", "2014-12-31", "6h"), ("2026-04-17", "2026-04-23", "1h"):
        issues = pl.datetime_range(times.as_utc(start), times.as_utc(end), every, eager=True)
        regions = gather(store, DatasetSpec(), issues.to_list()).regions
        sizeable = regions.filter(pl.col("fallback").is_null(), pl.col("flux") >= SIZEABLE_FLUX)
        assert sizeable.height > 300
        assert sizeable["doubtful"].sum() < 0.002 * sizeable.height


@pytest.mark.parametrize("name", ["USFLUX", "TOTUSJH", "MEANGBT", "MEANSHR", "AREA_ACR"])
def test_a_lone_jump_is_rejected_and_blamed_on_its_parameter(name):
    records = patch(1, -48, 0, size=3.0)
    jumped = pl.when(pl.col("time") > hours(-1)).then(pl.col(name) / 5).otherwise(name).alias(name)
    found = screen(records.with_columns(jumped))
    assert [rejected_names(bits) for bits in found["rejected"][-6:]] == [[]] + [[name]] * 5
    assert found[name].null_count() == 5


def test_a_merge_and_a_region_larger_than_any_seen_pass():
    grown = pl.when(pl.col("time") > hours(-5)).then(20).otherwise(1)
    records = patch(1, -48, 0, size=3.0).with_columns(pl.col(TOTALS) * grown)
    assert screen(records.cast(SCHEMA))["rejected"].max() == 0


def test_one_stuck_parameter_is_rejected_after_three_hours():
    found = screen(patch(1, -10, 0).with_columns(MEANGAM=pl.lit(36.0, pl.Float32)))
    assert found["MEANGAM"].is_null().to_list() == [False] * 15 + [True] * 36


def test_a_verdict_needs_no_later_record_and_none_much_earlier():
    records = spoiled(patch(1, -120, 0, size=3.0), "TOTPOT", "smaller", hours(-50))
    part = screen(records.filter(pl.col("time").is_between(hours(-90), hours(-20))))
    whole = screen(records).filter(pl.col("time").is_between(hours(-60), hours(-20)))
    assert whole["rejected"].max() > 0
    assert part.filter(pl.col("time") >= hours(-60)).equals(whole)


def frozen(records, since):
    kept = pl.when(pl.col("time") <= since).then(pl.col(DEFAULT_PARAMETERS))
    return records.with_columns(kept.forward_fill().over("harpnum"))


@pytest.mark.parametrize("frozen_hours", [8, 96])
def test_a_frozen_patch_is_stale(store, frozen_hours):
    add_flares(store, [(-9, "C2.0", 13600)])
    found = day_ahead(store, frozen(patch(1, -120, 0, size=3.0), hours(-frozen_hours)), T0)
    assert found[1]["status"] == found[None]["status"] == "stale"
    assert "frozen" in found[1]["flags"]


def test_datasets_hold_no_rejected_value(store):
    records = patch(1, 1, 40)
    every_twentieth = pl.col("time").dt.epoch("s") // 720 % 20 == 0
    wrong = pl.when(every_twentieth).then(-9999).otherwise("TOTUSJH")
    write_records(store, "definitive", records.with_columns(TOTUSJH=wrong))
    assert build_dataset(store, DatasetSpec()).rejected_records == 9
    data = load_dataset(home=store)
    assert len(data) > 25
    found = data.values[:, data.parameters.index("TOTUSJH")]
    assert found == pytest.approx(records["TOTUSJH"][0], rel=1e-3)


def test_status_names_the_rejected_parameter(store, replay, set_clock):
    now = times.as_utc("2024-01-25")
    wrong = spoiled(replay.sun.nrt, "TOTUSJH", "zero", now - timedelta(hours=3))
    replay.sun = replace(replay.sun, nrt=wrong)
    set_clock(now)
    assert fetch_and_issue(store, replay)["status"][0].startswith("rejected_values")
    problems = check_health(store, replay.settings()).problems
    assert any("implausible values of TOTUSJH for HARP" in problem for problem in problems)
