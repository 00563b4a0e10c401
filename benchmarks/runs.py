"""`flarepipe run`, and an hourly update under `serve`, against a synthetic Sun on loopback."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import httpx

from benchmarks.measuring import best_in_turns, row, time_row, unmeasured
from flarepipe import times
from flarepipe.replay import Replay, synthetic_sun

IMPORTS = "import torch, polars, drms; from prefect import flow, task"
LATENCY_SECONDS = 0.5
DAY = timedelta(days=1)
#: Long enough for a worker to start, and to pick the run up as early as it would an hourly one.
_DUE_IN = timedelta(seconds=55)
_PATIENCE_SECONDS = 600


class TimedReplay(Replay):
    """Composes each reply once, so that timings measure the client alone, and can delay them."""

    latency_seconds = 0

    def __enter__(self):
        self._replies = {}
        return super().__enter__()

    def answer(self, path, query):
        ready = time.monotonic() + self.latency_seconds
        if (key := (path, *query.items())) not in self._replies:
            self._replies[key] = super().answer(path, query)
        time.sleep(max(ready - time.monotonic(), 0))
        return self._replies[key]


@contextmanager
def live_services():
    now = times.now()
    sun = synthetic_sun(start=times.floor_day(now) - 130 * DAY, days=132)
    with TimedReplay(sun, now) as replay:
        yield replay


def rows(filled, other):
    """``filled`` has the archive in its store. ``other`` is a checkout to compare with, or None."""
    with live_services() as replay:
        filled = replace(filled, variables=replay.environment)
        today = times.floor_day(replay.now)
        filled("fetch", "--nrt", "--start", today - 125 * DAY, "--end", today - 3 * DAY)
        # The last is an hour before the update, which then has an hour's work to do.
        issue_times = iter([*(today - n * DAY for n in (4, 3, 2)), replay.now - DAY / 24])

        def run():
            return filled("run", "--at", next(issue_times))

        run()  # creates Prefect's database
        ours, imports = best_in_turns(run, lambda: filled.python(IMPORTS))
        yield time_row("`run` on a filled store, over importing its libraries", ours, imports, 3)

        first = filled.within("first")("run")
        yield time_row("The first `run`, over that import", first, imports, 4.5)
        yield _with_latency(replay, filled, other)

        seconds = _update_seconds(filled)
        what = "An update under `serve`, from due to published, over that import"
        yield row(what, f"{seconds:.1f} s", imports, seconds / imports.seconds, at_most=2)


def _with_latency(replay, ours, other):
    def first_run(command):
        replay.requests.clear()
        replay.latency_seconds = LATENCY_SECONDS
        cost = replace(command, variables=replay.environment).within("distant")("run")
        replay.latency_seconds = 0
        return cost.seconds, f"{cost}, {len(replay.requests)} requests"

    what = f"The first `run` with {LATENCY_SECONDS} s of latency, over the other checkout's"
    seconds, text = first_run(ours)
    if other is None:
        return unmeasured(what, "no other checkout", text)
    other_seconds, other_text = first_run(other)
    return row(what, text, other_text, seconds / other_seconds, at_most=0.5)


def _update_seconds(command):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    api, latest = f"http://127.0.0.1:{port}/api", command.home / "site/latest.json"
    serve = [command.executable, "serve", "--port", str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        httpx.Client(base_url=api, trust_env=False, timeout=60) as client,
        subprocess.Popen(serve, **quiet, **command.options) as server,
    ):

        def wait_for(condition):
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while not (found := condition()):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("`serve` published no update.")
                time.sleep(1)
            return found

        def deployment_id():
            try:
                return client.get("/deployments/name/update/flarepipe").json().get("id")
            except httpx.TransportError:
                return None

        try:
            path = f"/deployments/{wait_for(deployment_id)}/create_flow_run"
            due = times.now().replace(microsecond=0) + _DUE_IN
            state = {"type": "SCHEDULED", "state_details": {"scheduled_time": due.isoformat()}}
            client.post(path, json={"state": state}).raise_for_status()
            wait_for(lambda: times.as_utc(json.loads(latest.read_text())["issue_time"]) >= due)
            return latest.stat().st_mtime - due.timestamp()
        finally:
            server.terminate()
