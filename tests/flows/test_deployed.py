import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import timedelta

import psutil
import pytest
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, LogFilter
from prefect.client.schemas.schedules import IntervalSchedule
from prefect.events import emit_event
from prefect.states import Completed, Crashed, Pending, Running, Scheduled, Submitting

from flarepipe import times
from flarepipe.flows.deploy import CPU_POOL, GPU_POOL, deploy
from flarepipe.flows.housekeeping import MOST_REPEATS, delete_old_runs, repeat_lost_daily_runs
from flarepipe.flows.serve import prefect_command
from flarepipe.forecast.archive import read_forecasts
from flarepipe.model.registry import bundled_card, list_cards
from flarepipe.replay import Faults
from flarepipe.settings import Settings
from flarepipe.sharp.records import newest_time
from flarepipe.store import Store
from tests.flows.deployments import ended, runs_of, start
from tests.processes import flarepipe, free_port, is_alive, wait_for

#: Prefect allows no quicker heartbeat than one in 30 seconds.
SILENCE_SECONDS = 40


@contextmanager
def serving(log):
    """`flarepipe serve` with its own server, and a client of that. It ends with SIGTERM."""
    port = free_port()
    program = (
        "from flarepipe.flows import deploy; from flarepipe.cli import main;"
        "deploy._set_our_schedules = lambda *_: None;"
        f"deploy.LONGEST_SILENCE = deploy.timedelta(seconds={SILENCE_SECONDS}); main()"
    )
    command = [sys.executable, "-c", program, "serve", "--port", str(port)]
    with (
        log.open("w") as output,
        psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT) as serve,
    ):
        try:
            wait_for(lambda: "Serving" in log.read_text() or serve.poll() is not None)
            with SyncPrefectClient(f"http://127.0.0.1:{port}/api") as client:
                yield serve, client
        finally:
            serve.send_signal(signal.SIGTERM)


def test_deploying_twice_leaves_one_set_of_pools_limits_and_schedules(store, prefect):
    deploy(store, Settings())
    routes = {}
    for name in deploy(store, Settings()):
        deployment = prefect.read_deployment_by_name(name)
        crons = [entry.schedule.cron for entry in deployment.schedules]
        routes[name] = deployment.work_pool_name, deployment.work_queue_name, crons
        assert deployment.job_variables["env"]["FLAREPIPE_HOME"] == store.home
    assert routes["daily/flarepipe"] == (CPU_POOL, "live", ["0 0 * * *"])
    assert routes["update/flarepipe"] == (CPU_POOL, "live", ["0 1-23 * * *"])
    assert routes["watch/flarepipe"] == (CPU_POOL, "live", ["2-59/5 * * * *"])
    assert routes["ingest/flarepipe"] == (CPU_POOL, "live", [])
    assert routes["backfill/flarepipe"] == (CPU_POOL, "bulk", [])
    assert routes["retrain/flarepipe"] == (GPU_POOL, "default", ["0 6 * * 0"])
    assert prefect.read_work_pool(GPU_POOL).concurrency_limit == 1
    assert len(prefect.read_automations()) == 2


def start_daily(client, due):
    return start(client, "daily", Scheduled(scheduled_time=due))


def test_only_old_runs_of_the_frequent_flows_are_deleted(store, prefect, unscheduled):
    deploy(store, Settings())
    flows = "watch", "update", "daily"
    for flow in flows:
        for days in 6, 8:
            start(prefect, flow, Scheduled(scheduled_time=times.now() - timedelta(days=days)))
    delete_old_runs()
    ages = [
        [(times.now() - r.expected_start_time).days for r in runs_of(prefect, f)] for f in flows
    ]
    assert list(map(sorted, ages)) == [[6], [6], [6, 8]]


@pytest.mark.parametrize(("end", "repeats"), [(Crashed, MOST_REPEATS), (Completed, 1)])
def test_a_lost_daily_run_is_repeated_until_it_completes_or_too_often(
    store, prefect, unscheduled, end, repeats
):
    deploy(store, Settings())
    due = times.now() - timedelta(hours=1)
    for time_due in due - timedelta(days=1), due:
        prefect.set_flow_run_state(start_daily(prefect, time_due).id, Crashed())
    for _ in range(MOST_REPEATS + 2):
        repeat_lost_daily_runs()
        repeat_lost_daily_runs()  # while the repeat is still waiting
        for run in runs_of(prefect, "daily"):
            if run.state.is_scheduled() and run.expected_start_time == due:
                prefect.set_flow_run_state(run.id, end())
    dues = sorted(r.expected_start_time for r in runs_of(prefect, "daily") if r.state.is_final())
    assert dues == [due - timedelta(days=1)] + [due] * (1 + repeats)


@pytest.mark.slow
def test_a_restart_of_serve_leaves_no_process_and_makes_up_for_the_daily_run_it_cut_off(
    present, tmp_path, monkeypatch
):
    settings = present.environment | {"FLAREPIPE_HOME": "relative"}
    (tmp_path / ".env").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
    for name in *settings, "PREFECT_API_URL":
        monkeypatch.delenv(name)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    monkeypatch.setenv("PREFECT_WORKER_QUERY_SECONDS", "1")
    due = times.now().replace(minute=0, second=0, microsecond=0) - timedelta(hours=1)
    present.faults = Faults(script=["silence"])
    with serving(tmp_path / "first") as (serve, client):
        retrain = client.read_deployment_by_name("retrain/flarepipe")
        assert retrain.parameters == {"require_gpu": False}
        services = client.request("GET", "/admin/settings").json()["server"]["services"]
        assert "flow_runs" in services["db_vacuum"]["enabled"]
        lost = start_daily(client, due)
        wait_for(lambda: present.requests)
        stuck = start(client, "ingest", state=Pending())
        descendants = serve.children(recursive=True)
    assert serve.returncode == 0
    assert len(descendants) > 6 and not any(map(is_alive, descendants))

    with serving(tmp_path / "second") as (_, client):
        assert ended(client, lost).state.is_crashed() and ended(client, stuck).state.is_crashed()
        assert ended(client, start(client, "watch")).state.name == "Completed"
        (repeat,) = [run for run in runs_of(client, "daily") if run.id != lost.id]
        assert ended(client, repeat).state.name == "Completed"
    store = Store("relative")
    assert read_forecasts(store).select("issue_time", "mode").unique().rows() == [(due, "live")]
    assert newest_time(store, "nrt") > present.now - timedelta(hours=6)


@pytest.mark.slow
def test_a_scheduled_forecast_and_a_retraining_run_on_their_own_pools(
    s3_home, present, prefect, artifacts_of, monkeypatch, capfd
):
    assert flarepipe("deploy").returncode == 0
    for deployment in prefect.read_deployments():
        for schedule in deployment.schedules:
            prefect.delete_deployment_schedule(deployment.id, schedule.id)
    daily = prefect.read_deployment_by_name("daily/flarepipe")
    soon = IntervalSchedule(
        interval=timedelta(days=1), anchor_date=times.now() + timedelta(seconds=20)
    )
    prefect.create_deployment_schedules(daily.id, [(soon, True)])

    monkeypatch.delenv("FLAREPIPE_HOME")  # workers learn it from the deployments
    monkeypatch.setenv("PREFECT_WORKER_QUERY_SECONDS", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with ExitStack() as workers:
        workers.enter_context(prefect_command("worker", "start", "--pool", CPU_POOL))
        period = {"start": str(present.sun.start), "end": str(times.floor_day(present.now))}
        filling = [start(prefect, "backfill", **period), start(prefect, "dataset")]
        # These wait, as there is no GPU worker yet. The forecast must not.
        refused, retraining = (
            start(prefect, "retrain"),
            start(prefect, "retrain", require_gpu=False),
        )
        of_daily = DeploymentFilter(id={"any_": [daily.id]})
        scheduled = wait_for(lambda: prefect.read_flow_runs(deployment_filter=of_daily))
        forecast = ended(prefect, min(scheduled, key=lambda run: run.expected_start_time))
        filling = [ended(prefect, run) for run in filling]
        workers.enter_context(prefect_command("worker", "start", "--pool", GPU_POOL))
        refused, retraining = ended(prefect, refused), ended(prefect, retraining)

    for run in *filling, forecast, retraining:
        assert run.state.name == "Completed", run.state.message
    assert forecast.auto_scheduled
    assert (forecast.work_pool_name, retraining.work_pool_name) == (CPU_POOL, GPU_POOL)
    assert refused.state.is_failed() and "demands a GPU" in refused.state.message
    assert refused.end_time <= retraining.start_time

    store = Store(s3_home)
    due = times.from_seconds(forecast.expected_start_time.timestamp() // 3600 * 3600)
    assert read_forecasts(store).select("issue_time", "mode").unique().rows() == [(due, "live")]
    (card,) = [card for card in list_cards(store) if card.id != bundled_card().id]
    left = artifacts_of(retraining.id) | artifacts_of(forecast.id)
    assert left.keys() == {"forecast", "learning-curves", "gate", "model-card"}
    assert len(json.loads(left["learning-curves"].data)) == len(card.train_loss)

    files = store.site.backend.fs.cat(store.site.backend.root, recursive=True, on_error="omit")
    logs = [
        prefect.read_logs(LogFilter(flow_run_id={"any_": [run.id]}))
        for run in [*filling, forecast, retraining]
    ]
    assert len(files) > 10 and all(logs)
    everything = repr([files, logs, left, capfd.readouterr(), prefect.read_deployments()])
    assert "dummy-secret-key" not in everything and "dummy-key-id" not in everything


@pytest.mark.slow
def test_a_run_whose_worker_is_killed_is_reported_and_frees_its_queue(
    store, replay, prefect, unscheduled, notifications, monkeypatch
):
    monkeypatch.setattr(
        "flarepipe.flows.deploy.LONGEST_SILENCE", timedelta(seconds=SILENCE_SECONDS)
    )
    monkeypatch.setenv("PREFECT_WORKER_QUERY_SECONDS", "1")
    deploy(store, Settings())
    period = {"start": "2024-01-02", "end": "2024-01-03"}
    command = "worker", "start", "--pool", CPU_POOL, "--no-create-pool-if-not-found"
    replay.faults = Faults(script=["silence"])
    with prefect_command(*command) as worker:
        killed = start(prefect, "backfill", **period)
        wait_for(lambda: replay.requests)
        time.sleep(3)  # for its first heartbeat to reach the server
        for process in worker, *worker.children(recursive=True):
            process.kill()
    with prefect_command(*command):
        following = ended(prefect, start(prefect, "backfill", **period))
    assert ended(prefect, killed).state.is_crashed()
    assert following.state.name == "Completed"
    (notification,) = notifications
    assert "backfill crashed" in notification


@pytest.mark.slow
def test_runs_that_never_start_are_reported_and_free_their_slots(
    store, prefect, unscheduled, notifications, monkeypatch
):
    def abandon(flow):
        run = start(prefect, flow)
        for state in Pending(), Submitting():
            assert prefect.set_flow_run_state(run.id, state).state.is_pending()
        return run

    deploy(store, Settings())
    before_restart = abandon("ingest")
    time.sleep(3)  # for its events to reach the reaper that is then replaced
    monkeypatch.setattr("flarepipe.flows.deploy.LONGEST_SILENCE", timedelta(seconds=10))
    deploy(store, Settings())

    # Runs that have ended get no message from the reaper, even if it fires for them, as a
    # heartbeat after their end makes it do. Their silence is over before the last run's.
    over = [(start(prefect, "refresh", state=Running()), end()) for end in (Completed, Crashed)]
    for run, end in over:
        prefect.set_flow_run_state(run.id, end)
        tag = {"prefect.resource.id": "prefect.tag.flarepipe", "prefect.resource.role": "tag"}
        resource = {"prefect.resource.id": f"prefect.flow-run.{run.id}"}
        emit_event("prefect.flow-run.heartbeat", resource, related=[tag])
    time.sleep(1)

    for run in before_restart, abandon("dataset"):
        assert ended(prefect, run).state.is_crashed()
    limit = prefect.read_deployment_by_name("ingest/flarepipe").global_concurrency_limit
    assert limit.active_slots == 0
    wait_for(lambda: len(notifications) == 2)
    assert "ingest crashed" in str(notifications) and "dataset crashed" in str(notifications)
    time.sleep(2)  # for a second message, which would follow the first at once
    assert len(notifications) == 2
    assert [ended(prefect, run).state.name for run, _ in over] == ["Completed", "Crashed"]
