import gzip
import json
from collections import Counter

import polars as pl
import pytest

from flarepipe.errors import SourceError
from flarepipe.sources.outcomes import OUTCOMES
from flarepipe.swpc.regions import SCHEMA, fetch_swpc_regions, read_swpc_regions
from flarepipe.times import as_utc

YEAR = as_utc("2024-01-01"), as_utc("2025-01-01")


def region(day, percent):
    probabilities = {f"{letter}_flare_probability": percent for letter in "cmx"}
    return {"observed_date": day, "region": 3500, "latitude": -17, "longitude": -71} | probabilities


def test_regions_are_kept_as_first_seen(store, replay, set_clock, monkeypatch):
    def fetch(now, *rows):
        set_clock(as_utc(now))
        monkeypatch.setattr(replay, "answer", lambda *_: json.dumps(rows))
        return fetch_swpc_regions(store, replay.settings())

    assert (
        fetch(
            "2024-02-01", *(region(f"2024-01-{d}", p) for d, p in ((29, 5), (30, 15), (31, None)))
        )
        == 3
    )
    assert (
        fetch("2024-02-02", region("2024-01-30", 60), region("2024-01-31", 35), region("?", 1)) == 0
    )
    regions = read_swpc_regions(store, *YEAR)
    assert regions["p_m"].to_list() == [0.05, 0.15, 0.35]
    assert regions["fetched_at"].dt.day().to_list() == [1, 1, 2]
    assert regions.row(0)[:5] == (13500, as_utc("2024-01-29"), as_utc("2024-01-30"), -17, 71)


def test_an_outage_is_raised_and_recorded(store, replay):
    replay.down = {"swpc"}
    with pytest.raises(SourceError, match="503"):
        fetch_swpc_regions(store, replay.settings())
    assert OUTCOMES.read(store)["SWPC regions"].failing


def test_the_recorded_product(store, replay, archive, monkeypatch):
    body = (archive / "replies/swpc/solar_regions.json").read_bytes()
    monkeypatch.setattr(replay, "answer", lambda *_: body)
    assert fetch_swpc_regions(store, replay.settings()) == len(json.loads(body))
    regions = read_swpc_regions(store, as_utc("2026-07-03"), as_utc("2026-07-04"))
    assert regions.filter(noaa_ar=14480)[["longitude", "p_m"]].rows() == [(71, 0.15)]


def test_a_placeholder_gives_way_and_the_newest_classes_count(store, replay, monkeypatch):
    def fetch(percent, **more):
        rows = [region("2024-01-30", percent) | more]
        monkeypatch.setattr(replay, "answer", lambda *_: json.dumps(rows))
        fetch_swpc_regions(store, replay.settings())
        return read_swpc_regions(store, *YEAR)["p_m", "mcintosh", "hale", "m_flares"].rows()

    assert fetch(0, spot_class="<b>", m_xray_events=0) == [(None, None, None, 0)]
    assert fetch(20, spot_class="EKC", mag_class="BGD", m_xray_events=2) == [(0.2, "Ekc", "BGD", 2)]
    assert store.swpc_regions.read_frame("2024-01.parquet").schema == SCHEMA

    store.swpc_region_classes.write_bytes("2024-01.parquet", b"damaged")
    assert read_swpc_regions(store, *YEAR)["p_m", "hale"].rows() == [(0.2, None)]


def test_a_stray_number_is_dropped_and_every_real_class_kept(store, replay, archive, monkeypatch):
    body = gzip.decompress((archive / "replies/swpc/solar_regions_2025-10-24.json.gz").read_bytes())
    monkeypatch.setattr(replay, "answer", lambda *_: body)
    fetch_swpc_regions(store, replay.settings())
    regions = read_swpc_regions(store, as_utc("2025-09-01"), as_utc("2025-11-01"))
    real = [row for row in json.loads(body) if row["region"] != 2417]
    assert regions.height == len(real) < len(json.loads(body))
    for ours, theirs in ("mcintosh", "spot_class"), ("hale", "mag_class"):
        assert Counter(regions[ours]) == Counter(row[theirs] for row in real)


def test_the_replay_gives_classes_and_flare_counts(store, replay, set_clock, sun):
    set_clock(as_utc("2024-01-20T02:00"))
    fetch_swpc_regions(store, replay.settings())
    regions = read_swpc_regions(store, *YEAR)
    assert regions["mcintosh"].n_unique() > 2 and not regions["hale"].has_nulls()
    listed = sun.flares.filter(
        pl.col("start") < replay.now, pl.col("goes_class").str.head(1) == "C"
    )
    assert 0.8 * listed["noaa_ar"].count() < regions["c_flares"].sum() <= listed.height


def test_a_draft_gives_way_to_what_swpc_issued(store, replay, set_clock, monkeypatch):
    for now, percents in ("30T15:00", (5, 5)), ("31T00:00", (5, 20)), ("31T03:00", (60, 70)):
        set_clock(as_utc(f"2024-01-{now}"))
        rows = [region("2024-01-30", p) | {"region": 3500 + n} for n, p in enumerate(percents)]
        monkeypatch.setattr(replay, "answer", lambda *_, rows=rows: json.dumps(rows))
        fetch_swpc_regions(store, replay.settings())
        if now == "31T00:00":
            assert read_swpc_regions(store, *YEAR)["fetched_at"].dt.hour().to_list() == [15, 0]
    assert read_swpc_regions(store, *YEAR)["p_m"][1] == 0.2
