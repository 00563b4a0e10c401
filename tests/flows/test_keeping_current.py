"""The watch, the trigger, workers and the schedules, on a Prefect server with PostgreSQL."""

from datetime import timedelta
from functools import partial

import pytest
from prefect.flow_engine import run_flow

from flarepipe import times
from flarepipe.flows.deploy import CPU_POOL, deploy
from flarepipe.flows.live import daily, update
from flarepipe.flows.serve import prefect_command
from flarepipe.forecast.archive import PUBLISHED, issued_files, latest_forecast
from flarepipe.periods import headline_rows
from flarepipe.settings import Settings
from tests import postgres
from tests.flows.deployments import ended, runs_of, start, with_flares
from tests.processes import wait_for

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not postgres.INSTALLED, reason="PostgreSQL is not on PATH"),
]

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)


@pytest.mark.usefixtures("unscheduled")
def test_an_x_flare_gives_one_forecast_and_one_alert_though_a_worker_is_killed(
    store, present, prefect, notifications, monkeypatch
):
    peak = times.now().replace(second=0, microsecond=0) - 15 * MINUTE
    present.sun = with_flares(present.sun, {peak: "X9.0"})
    with times.running_from(earlier := peak - 10 * MINUTE):
        present.now = earlier
        before = headline_rows(daily(earlier).forecast)["p_x"][0]
    monkeypatch.setenv("FLAREPIPE_ALERT_P_X", str(1.05 * before))
    monkeypatch.setenv("PREFECT_WORKER_QUERY_SECONDS", "1")
    deploy(store, Settings())
    present.now = times.now()

    triggered = partial(runs_of, prefect, "update", "after-flare")
    command = "worker", "start", "--pool", CPU_POOL, "--no-create-pool-if-not-found"
    # The lock stops the triggered run inside its flow, short of the forecast.
    with store.lock("forecasts"), prefect_command(*command) as worker:
        present.requests.clear()
        ended(prefect, start(prefect, "watch"))
        wait_for(lambda: "edited_events" in str(present.requests))
        for process in worker, *worker.children(recursive=True):
            process.kill()
    (killed,) = triggered()
    assert killed.state.is_running() and killed.created_by.type == "AUTOMATION"
    assert (PUBLISHED.read(store), notifications) == (earlier, [])

    with prefect_command(*command):
        ended(prefect, start(prefect, "watch"))
        (repeat,) = wait_for(lambda: [r for r in triggered() if r.id != killed.id])
        assert (repeat := ended(prefect, repeat)).state.name == "Completed", repeat.state.message
        assert ended(prefect, start(prefect, "watch")).state.name == "Completed"
    assert len(triggered()) == 2

    _, issue_time = issued_files(store).values()
    assert peak + 15 * MINUTE <= issue_time <= repeat.end_time <= peak + 25 * MINUTE
    assert store.site.read_frame("latest.parquet").equals(latest_forecast(store))
    (alert,) = notifications
    assert "flare alert" in alert and "class X" in alert and "new flares +" in alert


def test_48_hours_of_the_schedules_give_48_issues_two_of_them_daily(
    store, replay, prefect, set_clock
):
    first = times.as_utc("2024-02-15")
    period = {"start_time": str(first), "end_time": str(first + 48 * HOUR - MINUTE), "min_runs": 99}
    deploy(store, Settings())
    runs = []
    for flow in daily, update:
        deployment = prefect.read_deployment_by_name(f"{flow.name}/flarepipe")
        prefect.request("POST", f"/deployments/{deployment.id}/schedule", json=period)
        runs += [
            (times.as_utc(str(run.expected_start_time)), flow, run)
            for run in runs_of(prefect, flow.name)
        ]

    archives_asked = []
    for due, flow, run in sorted(r for r in runs if r[0] < first + 48 * HOUR):
        set_clock(due + MINUTE)
        replay.requests.clear()
        state = run_flow(flow, run, return_type="state")
        assert state.name == "Completed", state.message
        assert PUBLISHED.read(store) == due
        if {"hek", "ncei"} & {service for service, _ in replay.requests}:
            archives_asked.append(flow)

    issued = list(issued_files(store).values())
    assert issued == [first + hours * HOUR for hours in range(48)]
    assert archives_asked == [daily, daily]
    ran = [run.expected_start_time for run in runs_of(prefect, "daily") if run.state.is_completed()]
    assert sorted(ran) == [time for time in issued if time.hour == 0]
