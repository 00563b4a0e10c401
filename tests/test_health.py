import json
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import polars as pl
import pytest

from flarepipe.errors import SourceError
from flarepipe.flares.fetch import fetch_flares
from flarepipe.forecast.issue import issue_forecast
from flarepipe.health import check_health
from flarepipe.model.registry import WEIGHTS, bundled_card
from flarepipe.sharp.fetch import fetch_recent, fetch_sharp
from flarepipe.site import publish
from flarepipe.swpc.fetch import fetch_bulletins
from flarepipe.swpc.regions import fetch_swpc_regions
from flarepipe.times import as_utc
from tests.making import add_flares

NOW = as_utc("2024-02-09T12:00")
DAY = timedelta(days=1)


@pytest.fixture
def fetch(store, replay, set_clock):
    def fetch_and_check():
        fetch_recent(store, replay.settings(), NOW - 3 * DAY, NOW)
        fetch_swpc_regions(store, replay.settings())
        fetch_bulletins(store, replay.settings(), NOW - 3 * DAY, NOW)
        return check_health(store, replay.settings())

    set_clock(NOW)
    return fetch_and_check


def test_a_running_system_is_healthy_until_its_forecast_expires(store, replay, fetch, set_clock):
    settings = replay.settings()
    fetch_flares(store, settings, replay.sun.start, NOW)
    assert fetch().problems == ["No forecast has been issued."]
    issue_forecast(store, settings, NOW)
    publish(store, settings)
    health = check_health(store, settings)
    assert (health.healthy, health.live_feed) == (True, "ok")
    assert health.data["nrt"].age_hours == pytest.approx(1, abs=0.5)
    assert health.labels.covered_share == pytest.approx(39.5 / health.labels.days, abs=0.01)
    assert health.last_forecast.model_id == health.model.id
    assert health.text().startswith("Healthy")

    set_clock(NOW + 3 * DAY)
    health = check_health(store, settings)
    assert health.live_feed == "not_fetched"
    assert "Problem: The last forecast has expired." in health.text()
    assert "Problem: No flare source covers" in health.text()


@pytest.fixture
def running(store, replay, fetch):
    """A healthy store with forecasts of now and of yesterday. Gives its present health."""
    settings = replay.settings()
    fetch_flares(store, settings, replay.sun.start, NOW)
    fetch()
    for time in NOW - DAY, NOW:
        issue_forecast(store, settings, time)
    publish(store, settings)
    assert check_health(store, settings).healthy
    return lambda: check_health(store, settings)


def test_what_would_stop_the_next_forecast_or_page_is_a_problem(store, running):
    yesterday = next(iter(store.forecasts.files()))
    store.forecasts.write_bytes(yesterday, b"junk")
    store.model(bundled_card().id).write_bytes(WEIGHTS, b"junk")
    weights, forecast = running().problems
    assert f"{WEIGHTS} is damaged" in weights and f"{yesterday} is damaged" in forecast


def test_a_stray_file_among_the_forecasts_is_named_and_stops_nothing(store, replay, running):
    store.forecasts.write_frame("2014.parquet", pl.DataFrame({"a": [1]}))
    publish(store, replay.settings())
    assert running().healthy and "forecasts/2014.parquet is no issued forecast" in running().text()


def test_a_page_that_is_old_or_gone_is_a_problem(store, replay, running, set_clock):
    set_clock(NOW + timedelta(hours=2))
    issue_forecast(store, replay.settings())
    assert running().healthy  # a forecast by hand need not be published
    set_clock(NOW + timedelta(hours=27))
    assert "The page shows an expired forecast" in running().text()
    publish(store, replay.settings())
    assert "The page" not in running().text()
    shutil.rmtree(store.site.location())
    assert "site lacks files" in running().text()


def test_a_definitive_fetch_that_stopped_is_a_warning(store, replay, set_clock):
    set_clock(NOW)
    fetch_sharp(store, replay.settings(), NOW - DAY, NOW)
    assert check_health(store, replay.settings()).warnings == []
    set_clock(NOW + 30 * DAY)
    (warning,) = check_health(store, replay.settings()).warnings
    assert "last fetched on 2024-02-09" in warning


def test_old_months_without_labels_are_explained(store, replay, set_clock):
    add_flares(store, [(hour, "C2.0", None if hour else 13600) for hour in range(0, 250, 10)])
    set_clock(NOW + 400 * DAY)
    health = check_health(store, replay.settings())
    assert health.labels.doubtful_months == {
        "2024-03": "Only 4% of its 25 flares of C and up have a region."
    }
    assert "1, 2024-03 to 2024-03: too few flares have a region" in health.text()
    assert health.warnings == []


def test_unreachable_stale_and_regionless_are_told_apart(store, replay, sun, fetch, set_clock):
    replay.down = {"jsoc"}
    with pytest.raises(SourceError):
        fetch()
    assert check_health(store, replay.settings()).live_feed == "unreachable"

    replay.down = set()
    replay.sun = replace(sun, nrt=sun.nrt.filter(pl.col("time") < NOW - 5 * DAY))
    assert fetch().live_feed == "no_regions"

    replay.sun, replay.nrt_delay = sun, timedelta(hours=12)
    assert fetch().live_feed == "stale"


def test_a_flare_without_a_number_tells_frozen_feeds_from_a_blank_sun(store, replay, sun, fetch):
    frozen = NOW - 4 * DAY
    flares = sun.flares.with_columns(noaa_ar=pl.when(pl.col("start") < frozen).then("noaa_ar"))
    replay.sun = replace(sun, nrt=sun.nrt.filter(pl.col("time") < frozen), flares=flares)
    replay.down = {"hek"}
    fetch_flares(store, replay.settings(), NOW - 7 * DAY, NOW)
    assert fetch().live_feed == "stale"
    assert issue_forecast(store, replay.settings(), NOW)["status"][0].startswith("no_sharp_data")


def test_a_region_list_that_is_not_updated_is_no_blank_sun(store, replay, sun, fetch, monkeypatch):
    def end_headers(handler, end=BaseHTTPRequestHandler.end_headers):
        handler.send_header("Last-Modified", format_datetime(NOW - 5 * DAY, usegmt=True))
        end(handler)

    monkeypatch.setattr(BaseHTTPRequestHandler, "end_headers", end_headers)
    replay.sun = replace(sun, nrt=sun.nrt.filter(pl.col("time") < NOW - 5 * DAY))
    with pytest.raises(SourceError, match="last updated its region list at 2024-02-04 12:00"):
        fetch()
    assert check_health(store, replay.settings()).live_feed == "stale"


def test_a_change_of_units_shows_as_drift(replay, sun, fetch):
    replay.sun = replace(sun, nrt=sun.nrt.with_columns(pl.col("MEANGBT") * 10))
    health = fetch()
    assert [name for name, share in health.drift.items() if share > 0.5] == ["MEANGBT"]
    assert any("live MEANGBT" in problem for problem in health.problems)


def test_a_damaged_file_is_named_and_the_rest_reported(store, replay, fetch):
    fetch()
    path = Path(store.sharp("nrt").location("2024-02.parquet"))
    path.write_bytes(path.read_bytes()[:-9])
    health = check_health(store, replay.settings())
    assert sum(f"{path} is damaged" in problem for problem in health.problems) == 1
    assert "JSOC nrt" in health.services


def test_a_damaged_region_list_is_named_and_does_not_cost_the_forecast(store, replay, fetch):
    settings = replay.settings()
    fetch()
    store.swpc_regions.write_bytes("2024-02.parquet", b"junk")
    assert issue_forecast(store, settings, NOW)["p_m"][0] > 0
    assert Path(publish(store, settings)).exists()
    assert "swpc_regions/2024-02.parquet is damaged" in check_health(store, settings).text()


def test_a_damaged_region_list_is_no_blank_sun(store, replay, sun, fetch):
    replay.sun = replace(sun, nrt=sun.nrt.filter(pl.col("time") < NOW - 5 * DAY))
    assert fetch().live_feed == "no_regions"
    store.swpc_regions.write_bytes("2024-02.parquet", b"junk")
    assert check_health(store, replay.settings()).live_feed == "stale"


def test_status_gives_json_and_a_failing_exit_without_the_slow_libraries(store):
    command = [sys.executable, "-X", "importtime", "-m", "flarepipe", "status", "--json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, json.loads(result.stdout)["healthy"]) == (1, False)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "polars" in imported
    assert imported.isdisjoint({"torch", "prefect", "sunpy", "astropy", "pandas", "sklearn"})
    assert not Path(store.home).exists()
