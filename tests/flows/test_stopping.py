import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from unittest import mock

import psutil
import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

from flarepipe.flows.serve import serve
from flarepipe.settings import Settings
from tests.processes import free_port, is_alive, wait_for


def terminate():
    signal.raise_signal(signal.SIGTERM)


def terminate_unnoticed(*_, **__):
    with suppress(BaseException):
        terminate()


@pytest.fixture
def serve_here(store, tmp_path, monkeypatch):
    """Runs `serve` in this process, and gives the processes that it started."""
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    handlers = {number: signal.getsignal(number) for number in numbers}
    started, popen = [], subprocess.Popen.__init__

    def run(signal_at_start=None):
        def starting(self, *arguments, **options):
            popen(self, *arguments, **options)
            started.append(psutil.Process(self.pid))
            if len(started) == signal_at_start:
                terminate()

        monkeypatch.setattr(subprocess.Popen, "__init__", starting)
        with mock.patch.dict(os.environ), temporary_settings({PREFECT_API_URL: ""}):
            os.environ["PREFECT_HOME"] = str(tmp_path / "prefect")
            serve(store, Settings(), free_port())
        return started

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)
    for process in filter(is_alive, started):
        process.kill()


@pytest.mark.parametrize("start", range(1, 7))  # the server and two workers, each with a guard
def test_a_signal_just_as_a_process_starts_leaves_none(serve_here, monkeypatch, start):
    monkeypatch.setattr("flarepipe.flows.serve.wait_for_server", lambda _: None)
    monkeypatch.setattr("flarepipe.flows.serve.deploy", lambda *_, **__: None)
    started = serve_here(signal_at_start=start)
    assert len(started) >= start and not any(map(is_alive, started))


@pytest.mark.parametrize("asking", [terminate, terminate_unnoticed])
def test_a_signal_during_the_wait_for_the_server_ends_it(serve_here, monkeypatch, asking):
    monkeypatch.setattr("flarepipe.flows.serve.check_server", asking)
    started = serve_here()
    assert len(started) == 2 and not any(map(is_alive, started))


def test_a_command_ends_when_the_process_that_started_it_is_killed():
    program = (
        "from flarepipe.flows.serve import prefect_command\n"
        f"with prefect_command('server', 'start', '--port', '{free_port()}') as server:\n"
        "    print(server.pid, flush=True); input()"
    )
    pipe = subprocess.PIPE
    with psutil.Popen([sys.executable, "-c", program], stdin=pipe, stdout=pipe) as parent:
        server = psutil.Process(int(parent.stdout.readline()))
        time.sleep(0.2)
        assert is_alive(server)
        parent.kill()
    wait_for(lambda: not is_alive(server), seconds=30)
