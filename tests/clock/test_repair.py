"""The stages write as they do without the guard, while the services stay at the true time."""

from contextlib import suppress
from datetime import timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import polars as pl
import pytest

from flarepipe import times
from flarepipe.clock import guard_clock
from flarepipe.errors import SourceError
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.fetch import fetch_flares
from flarepipe.forecast.archive import issued_files
from flarepipe.forecast.issue import issue_forecast
from flarepipe.health import check_health
from flarepipe.settings import load_settings
from flarepipe.sharp.fetch import fetch_recent
from flarepipe.sharp.records import read_records
from flarepipe.site import publish
from flarepipe.sources.clock import ClockError
from flarepipe.swpc.regions import fetch_swpc_regions
from flarepipe.verification import read_verified, verify

DAY = timedelta(days=1)
TODAY = times.as_utc("2024-01-07")
SERVICES = "swpc", "jsoc", "hek", "ncei"


@pytest.fixture
def run(store, replay, set_clock):
    """A daily run at a true time, which gives the full-disk row."""

    def run_at(true, *, ahead=0 * DAY, guarded=False):
        now, settings = true + ahead, replay.settings(request_attempts=1)
        set_clock(now)
        replay.now = true
        if guarded:
            guard_clock(store, settings)
        fetch_recent(store, settings, now - DAY, now)
        with suppress(SourceError):
            fetch_swpc_regions(store, settings)
        fetch_flares(store, settings, max(replay.sun.start, now - 35 * DAY), now)
        forecast = issue_forecast(store, settings, now)
        verify(store, settings)
        publish(store, settings, now)
        return forecast.filter(scope="full_disk").row(-1, named=True)

    return run_at


def set_aside(store):
    return list(store.state("clock", "forecasts").files())


def name(time):
    return f"{times.file_stamp(time)}_live.parquet"


def published(store):
    return store.site.read_frame("latest.parquet")["issue_time"][0]


def assert_has_every_record(store, replay, until):
    period = TODAY - DAY / 2, until - DAY / 8
    served = replay.sun.nrt.filter(pl.col("time").is_between(*period, closed="left"))
    assert read_records(store, "nrt", *period).height == served.height > 0


@pytest.mark.parametrize("days", [pytest.param(2, marks=pytest.mark.slow), 30])
def test_a_poisoned_store_returns_to_the_present(store, replay, run, set_clock, days):
    run(TODAY)
    run(TODAY, ahead=days * DAY)
    bad = store.forecasts.read(name(TODAY + days * DAY), bytes)
    set_clock(now := TODAY + DAY)
    assert "A run had its clock ahead" in check_health(store, replay.settings()).problems[0]

    guard_clock(store, replay.settings())
    assert store.state("clock", "forecasts").read(name(TODAY + days * DAY), bytes) == bad
    assert published(store) == TODAY
    assert load_catalogue(store, "modern").coverage["end"].max() <= TODAY
    assert read_verified(store)["observed_m"].is_null().all()

    assert now - run(now, guarded=True)["data_end"] < DAY / 8
    assert published(store) == now and list(issued_files(store).values()) == [TODAY, now]
    assert_has_every_record(store, replay, now)
    catalogue = load_catalogue(store, "modern")
    assert catalogue.coverage["end"].max() == now
    assert catalogue.flares.height == replay.sun.flares.filter(pl.col("end") <= now).height
    assert "clock" not in check_health(store, replay.settings()).text()


@pytest.mark.parametrize(
    ("days", "run_between"),
    [
        (2, False),
        *(pytest.param(*case, marks=pytest.mark.slow) for case in [(2, True), (30, False)]),
    ],
)
def test_it_is_repaired_after_the_day_has_come(store, replay, run, days, run_between):
    run(TODAY, guarded=days == 2)
    run(TODAY, ahead=days * DAY)
    if run_between:
        run(TODAY + DAY)
    now = TODAY + days * DAY
    assert now - run(now, guarded=True)["data_end"] < DAY / 8
    assert set_aside(store) == [name(now)]
    assert_has_every_record(store, replay, now)


@pytest.mark.slow
def test_it_is_repaired_late_where_swpc_dates_its_files(store, replay, run, monkeypatch):
    def end_headers(handler, real=BaseHTTPRequestHandler.end_headers):
        handler.send_header("Last-Modified", format_datetime(replay.now, usegmt=True))
        real(handler)

    monkeypatch.setattr(BaseHTTPRequestHandler, "end_headers", end_headers)
    run(TODAY, ahead=2 * DAY)
    now = TODAY + 3 * DAY
    run(now, guarded=True)
    assert set_aside(store) == [name(TODAY + 2 * DAY)]
    assert list(issued_files(store).values()) == [now] and read_verified(store).is_empty()


def test_an_honest_forecast_from_an_outage_stays(store, replay, run):
    run(TODAY)
    replay.nrt_delay = 2 * DAY
    assert "stale" in run(TODAY + DAY)["status"]
    replay.nrt_delay = DAY / 24
    run(TODAY + 2 * DAY)
    run(TODAY + 2.5 * DAY, guarded=True)
    assert len(issued_files(store)) == 4 and set_aside(store) == []


def test_a_clock_that_is_behind_costs_nothing(store, replay, run, set_clock):
    def contents():
        return {path: path.read_bytes() for path in Path(store.home).rglob("*") if path.is_file()}

    run(TODAY - DAY)
    run(TODAY)
    before = contents()
    set_clock(TODAY - DAY)
    replay.date_skew = dict.fromkeys(SERVICES, DAY)
    with pytest.raises(ClockError, match="behind"):
        guard_clock(store, replay.settings())
    offline = load_settings(**{f"{service}_url": "http://127.0.0.1:0/" for service in SERVICES})
    guard_clock(store, offline)
    assert contents() == before
    assert "The clock is behind, or was ahead" in check_health(store, offline).problems[0]
    publish(store, offline)
    assert published(store) == TODAY
