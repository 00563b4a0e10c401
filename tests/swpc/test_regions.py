import json

import pytest

from flarepipe.errors import SourceError
from flarepipe.sources.outcomes import read_health
from flarepipe.swpc.regions import fetch_swpc_regions, read_swpc_regions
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
    assert read_health(store)["SWPC regions"].failing


def test_the_recorded_product(store, replay, archive, monkeypatch):
    body = (archive / "replies/swpc/solar_regions.json").read_bytes()
    monkeypatch.setattr(replay, "answer", lambda *_: body)
    assert fetch_swpc_regions(store, replay.settings()) == len(json.loads(body))
    regions = read_swpc_regions(store, as_utc("2026-07-03"), as_utc("2026-07-04"))
    assert regions.filter(noaa_ar=14480)[["longitude", "p_m"]].rows() == [(71, 0.15)]
