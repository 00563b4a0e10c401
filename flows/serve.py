"""Running the schedules on one machine: a Prefect server, unless there is one, and two workers."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import psutil
from prefect.settings import PREFECT_API_URL, temporary_settings

from flarepipe.console import say
from flarepipe.errors import FlarepipeError, InputError, SourceError
from flarepipe.redact import redact
from flarepipe.settings import Settings
from flarepipe.store import Store

from .deploy import CPU_POOL, GPU_POOL, deploy
from .steps import check_server

_START_SECONDS = 180
_STOP_SECONDS = 15


def serve(store: Store, settings: Settings, port: int) -> None:
    """Run until interrupted or terminated, then stop every process that was started."""
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, _stop)
    # Runs start in a temporary folder, where they would not find `.env`.
    os.environ.update(settings.as_environment())
    with suppress(_Stopped), ExitStack() as stack:
        processes = {}
        if not (url := PREFECT_API_URL.value()):
            url = f"http://127.0.0.1:{port}/api"
            _check_free(port)
            os.environ["PREFECT_API_URL"] = url
            # By default Prefect keeps every run, and ingest alone adds 17,500 a year.
            os.environ.setdefault("PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED", "events,flow_runs")
            stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
            command = prefect_command("server", "start", "--host", "127.0.0.1", "--port", str(port))
            processes["server"] = stack.enter_context(command)
            wait_for_server(processes["server"])
        deploy(store, settings, require_gpu=False)
        for pool in CPU_POOL, GPU_POOL:
            command = prefect_command("worker", "start", "--pool", pool, "--type", "process")
            processes[f"{pool} worker"] = stack.enter_context(command)
        say(
            f"Serving {store.home}. Prefect is at {redact(url).removesuffix('/api')}. Ctrl-C stops."
        )
        while not (ended := [name for name, p in processes.items() if p.poll() is not None]):
            time.sleep(0.5)
        raise FlarepipeError(f"Prefect's {ended[0]} stopped; its own messages are above.")


class _Stopped(BaseException):
    pass


def _stop(*_: object) -> None:
    # A second signal must not cut the clean-up short.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    raise _Stopped


def _check_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port} ({os.strerror(error.errno or 0)}). Choose another with "
            "--port, or set PREFECT_API_URL to use a server that is running."
        ) from None


def wait_for_server(server: subprocess.Popen) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(SourceError):
            return check_server()
        time.sleep(0.5)
    raise FlarepipeError("Prefect's server did not start; its own messages are above.")


@contextmanager
def prefect_command(*arguments: str) -> Iterator[subprocess.Popen]:
    """A Prefect command that ends, with all its descendants, when the block does."""
    command = [sys.executable, "-m", "prefect", "--no-prompt", *arguments]
    process = psutil.Popen(command, stdin=subprocess.DEVNULL)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            _end([*process.children(recursive=True), process])


def _end(processes: list[psutil.Process]) -> None:
    for number in signal.SIGTERM, signal.SIGKILL:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        _, processes = psutil.wait_procs(processes, _STOP_SECONDS)
