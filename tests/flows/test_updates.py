import shutil
import subprocess
import sys
from datetime import timedelta

import pytest

from flarepipe import times
from flarepipe.flows import live
from flarepipe.flows.live import daily, update
from flarepipe.flows.watching import watch
from flarepipe.forecast.archive import PUBLISHED, issued_files, latest_forecast
from flarepipe.periods import headline_rows
from flarepipe.swpc.latest import LATEST_FLARE
from tests.flows.deployments import with_flares

pytestmark = pytest.mark.usefixtures("prefect", "after_daily")

TODAY = times.as_utc("2024-02-15")
MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)


@pytest.fixture
def after_daily(store, set_clock, tmp_path_factory):
    """The store as today's daily run leaves it, which is made once."""
    if (kept := tmp_path_factory.getbasetemp() / "after-daily").exists():
        shutil.copytree(kept, store.home)
    else:
        set_clock(TODAY)
        daily(TODAY)
        shutil.copytree(store.home, kept)


@pytest.fixture
def run(set_clock):
    def run_flow_at(flow, time, **parameters):
        set_clock(time)
        due = {"at": time} if flow is update else {}
        return flow(**due | parameters, return_state=True)

    return run_flow_at


def issued(store):
    return list(issued_files(store).values())[1:]


def test_an_update_is_published_and_asks_only_for_what_changes_hourly(store, replay, run):
    replay.requests.clear()
    assert run(update, TODAY + HOUR).name == "Completed"
    assert issued(store) == [PUBLISHED.read(store)] == [TODAY + HOUR]
    assert "automatic" in latest_forecast(store)["flags"][0]
    assert {service for service, _ in replay.requests} == {"jsoc", "swpc"}
    assert "solar_regions" not in str(replay.requests)

    run(update, TODAY + 27 * HOUR)  # the daily run between them was lost
    assert {service for service, _ in replay.requests} == {"jsoc", "swpc", "hek", "ncei"}


def test_an_update_takes_neither_midnight_nor_a_missed_hour(store, replay, run):
    replay.requests.clear()
    assert run(update, TODAY + 24 * HOUR).name == "Skipped"
    assert run(update, TODAY + 2 * HOUR + 16 * MINUTE, at=TODAY + 2 * HOUR).name == "Skipped"
    assert issued(store) == replay.requests == []


def test_a_flare_goes_on_the_page_and_gets_one_forecast_that_counts_it(store, replay, sun, run):
    peak = TODAY + 24 * HOUR - 15 * MINUTE
    replay.sun = with_flares(sun, {peak: "X5.0"})
    run(update, TODAY + 23 * HOUR)
    before = headline_rows(latest_forecast(store))["p_m"][0]

    stamps = [store.site.files()["index.html"]]
    for minutes in -1, 14, 14:
        assert run(watch, peak + minutes * MINUTE).result() == []
        assert LATEST_FLARE.read(store).in_progress == (minutes < 0)
        stamps.append(store.site.files()["index.html"])
    assert stamps[0] != stamps[1] != stamps[2] == stamps[3]

    midnight = peak + 15 * MINUTE
    assert [flare.goes_class for flare in run(watch, midnight).result()] == ["X5.0"]
    replay.requests.clear()
    assert run(update, midnight, after_flare=True).name == "Completed"
    assert issued(store)[1:] == [PUBLISHED.read(store)] == [midnight + timedelta(seconds=1)]
    assert {service for service, _ in replay.requests} == {"swpc"}
    assert headline_rows(latest_forecast(store))["p_m"][0] > before
    assert run(watch, midnight + 5 * MINUTE).result() == []
    assert run(update, midnight + 5 * MINUTE, after_flare=True).name == "Skipped"


def test_a_flare_waits_through_an_outage_and_a_run_that_dies_before_its_alert(
    store, replay, sun, run, notifications, monkeypatch
):
    peak = TODAY + 30 * MINUTE
    replay.sun = with_flares(sun, {peak: "M1.0"})
    monkeypatch.setenv("FLAREPIPE_ALERT_P_M", "0.01")
    run(watch, peak + 5 * MINUTE)
    replay.down = {"swpc"}
    assert run(watch, peak + 15 * MINUTE).result()
    assert run(update, peak + 15 * MINUTE, after_flare=True).name == "Skipped"

    replay.down = set()
    with monkeypatch.context() as patch:
        patch.setattr(live, "_tell", lambda *_: 1 / 0)
        assert run(update, peak + 20 * MINUTE, after_flare=True).is_failed()
    assert run(watch, peak + 25 * MINUTE).result()
    assert run(update, peak + 25 * MINUTE, after_flare=True).name == "Completed"
    assert run(watch, peak + 28 * MINUTE).result() == []
    assert issued(store) == [peak + 20 * MINUTE]
    (alert,) = notifications
    assert "flare alert" in alert


@pytest.mark.parametrize(("setting", "found"), [("M1", ["M2.0"]), ("M2.1", [])])
def test_a_flare_that_gives_way_to_another_between_two_checks_is_found(
    replay, sun, run, monkeypatch, setting, found
):
    monkeypatch.setenv("FLAREPIPE_WATCH_CLASS", setting)
    peak = TODAY + 30 * MINUTE
    replay.sun = with_flares(sun, {peak: "M2.0", peak + 9 * MINUTE: "C9.9"})
    for minutes in 1, 6:
        run(watch, peak + minutes * MINUTE)
    assert [flare.goes_class for flare in run(watch, peak + 30 * MINUTE).result()] == found


@pytest.mark.slow
def test_the_watch_publishes_without_the_heavy_libraries(store, replay, sun, set_clock):
    replay.sun = with_flares(sun, {TODAY + 30 * MINUTE: "M1.0"})
    set_clock(TODAY + 50 * MINUTE)
    program = (
        "import sys; from flarepipe import times; from flarepipe.flows.watching import watch\n"
        f"with times.running_from(times.as_utc('{times.now()}')): flares = watch()\n"
        "print(len(flares), {'torch', 'sunpy', 'sklearn'} & sys.modules.keys())"
    )
    page = store.site.files()["index.html"]
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "1 set()\n", result.stderr
    assert store.site.files()["index.html"] != page
