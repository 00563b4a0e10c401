import json
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from prefect.flow_engine import run_flow
from prefect.states import Scheduled

from flarepipe.flows import fetching
from flarepipe.flows.live import daily, ingest
from flarepipe.forecast.archive import issued_files, read_forecasts
from flarepipe.inputs.gather import RECORD_DAYS
from flarepipe.inputs.history import HISTORY_DAYS
from flarepipe.periods import headline_rows
from flarepipe.sharp.records import newest_time, read_records
from flarepipe.times import as_utc
from tests.issuing import add_shadow_copy

pytestmark = pytest.mark.usefixtures("prefect")

DAY = timedelta(days=1)
TODAY = as_utc("2024-03-01")


@pytest.fixture
def run_at(set_clock):
    def run(at):
        set_clock(at + timedelta(minutes=1))
        return daily(at, return_state=True)

    return run


def disk(state):
    return headline_rows(state.result().forecast).filter(scope="full_disk").row(0, named=True)


def test_a_first_run_fetches_only_what_it_needs(store, replay, run_at, artifacts_of):
    add_shadow_copy(store, "shadow")
    state = run_at(TODAY)
    assert (state.name, disk(state)["status"]) == ("Completed", "ok")
    assert store.shadow("shadow").forecasts.names() == store.forecasts.names()
    forecast = state.result().forecast
    assert_frame_equal(read_forecasts(store), forecast)

    assert state.result().page == store.site.location("index.html")
    assert_frame_equal(store.site.read_frame("latest.parquet"), forecast)

    queries = [path for _, path in replay.requests if "rs_list" in path]
    assert all(f"720s_nrt[][{TODAY - RECORD_DAYS * DAY:%Y.%m.%d}" in path for path in queries)
    assert len(queries) == 1
    reports = [path for service, path in replay.requests if service == "ncei"]
    assert min(reports).endswith(f"{TODAY - (HISTORY_DAYS + 1) * DAY:%Y%m%d}events.txt")

    table = json.loads(artifacts_of(state.state_details.flow_run_id)["forecast"].data)
    assert [row["p_m"] for row in table] == pytest.approx(forecast["p_m"].to_list(), abs=1e-4)


def test_a_late_and_a_repeated_run_issue_the_one_forecast_that_was_due(store, prefect, set_clock):
    set_clock(TODAY + timedelta(hours=2, minutes=30))
    assert ingest(return_state=True).name == "Completed"
    assert newest_time(store, "nrt") > TODAY
    for _ in range(2):
        due = prefect.create_flow_run(daily, state=Scheduled(scheduled_time=TODAY))
        assert run_flow(daily, due, return_type="state").name == "Completed"
    assert list(issued_files(store).values()) == [TODAY]
    assert read_forecasts(store)["data_end"].max() <= TODAY - timedelta(hours=2)


def test_an_outage_gives_a_labelled_fallback_and_is_made_up_for(
    store, replay, run_at, notifications
):
    run_at(TODAY - 8 * DAY)
    assert notifications == []

    replay.down = {"jsoc"}
    state = run_at(TODAY - 7 * DAY)
    assert state.name == "Degraded"
    assert "JSOC gave no usable reply" in state.message
    assert disk(state)["status"] == "stale"
    assert disk(state)["p_c"] > 0.5
    assert set(store.site.read_frame("latest.parquet")["issue_time"]) == {TODAY - 7 * DAY}
    (notification,) = notifications
    assert "degraded forecast" in notification and "HTTP 503" in notification

    replay.down = set()
    assert run_at(TODAY).name == "Completed"
    assert len(notifications) == 2 and "recovered" in notifications[1]
    missed = TODAY - 8 * DAY, TODAY - DAY
    served = replay.sun.nrt.filter(pl.col("time").is_between(*missed))
    assert read_records(store, "nrt", *missed).height == served.height


def test_with_every_service_down_the_probabilities_are_unknown_not_low(replay, run_at):
    replay.down = {"jsoc", "hek", "ncei", "swpc"}
    state = run_at(TODAY)
    assert state.name == "Degraded"
    assert (disk(state)["status"], disk(state)["p_m"]) == ("no_sharp_data+no_flare_history", None)


def test_a_sun_without_regions_is_not_degraded(replay, sun, run_at):
    quiet = TODAY - 5 * DAY
    faint = pl.when(pl.col("start") < quiet).then("goes_class").otherwise(pl.lit("B1.0"))
    flares = sun.flares.with_columns(goes_class=faint)
    replay.sun = replace(sun, nrt=sun.nrt.filter(pl.col("time") < quiet), flares=flares)
    state = run_at(TODAY)
    assert (state.name, disk(state)["status"]) == ("Completed", "no_regions")


def test_a_bug_in_fetching_does_not_cost_the_forecast_or_its_alert(
    run_at, notifications, monkeypatch
):
    monkeypatch.setattr(fetching, "fetch_recent", lambda *_: 1 / 0)
    monkeypatch.setenv("FLAREPIPE_ALERT_P_M", "0.01")
    state = run_at(TODAY)
    assert state.name == "Degraded"
    assert "Unexpected ZeroDivisionError" in state.message
    assert (
        f"flare alert: {disk(state)['p_m']:.0%} chance of a flare of class M" in notifications[-1]
    )


def test_a_late_run_without_data_fails_with_the_cause_and_stores_nothing(store, replay, set_clock):
    set_clock(TODAY + timedelta(hours=5))
    replay.down = {"jsoc", "hek", "ncei", "swpc"}
    state = daily(TODAY, return_state=True)
    assert state.is_failed() and "JSOC gave no usable reply" in state.message
    assert issued_files(store) == {}
