"""Running the schedules on one machine: a Prefect server, unless there is one, and two workers."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from prefect.settings import PREFECT_API_URL, temporary_settings

from flarepipe.console import say
from flarepipe.errors import FlarepipeError, InputError, SourceError, redact
from flarepipe.settings import Settings
from flarepipe.store import Store

from . import TELEMETRY_OFF
from .deploy import CPU_POOL, GPU_POOL, deploy
from .steps import check_server
from .temporary_server import using_server

_START_SECONDS = 180
#: A run's process starts this long before it is due, does its imports, and waits for its time.
_PREFETCH_SECONDS = 40

_STOP_SECONDS = 15
#: Waits for its input to close, which happens however we end, and then ends its process group.
_GUARD = f"trap '' TERM; read _; kill -s TERM 0; sleep {_STOP_SECONDS}; kill -s KILL 0"


def serve(store: Store, settings: Settings, port: int) -> None:
    """Run until interrupted or terminated, then stop every process that was started."""
    stop = _StopSignals()
    # Runs start in a temporary folder, where they would not find `.env`.
    os.environ.update(settings.as_environment())
    os.environ.setdefault("PREFECT_WORKER_PREFETCH_SECONDS", str(_PREFETCH_SECONDS))
    with suppress(_Stopped), ExitStack() as stack:
        processes = {}
        if not (url := PREFECT_API_URL.value()):
            url = f"http://127.0.0.1:{port}/api"
            _check_free(port)
            os.environ["PREFECT_API_URL"] = url
            # By default Prefect keeps every run, with its logs and artifacts.
            os.environ.setdefault("PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED", "events,flow_runs")
            stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
            command = prefect_command("server", "start", "--host", "127.0.0.1", "--port", str(port))
            processes["server"] = stack.enter_context(command)
            with stop.heeded():
                wait_for_server(processes["server"])
        with stop.heeded():
            deploy(store, settings, require_gpu=False)
        for pool in CPU_POOL, GPU_POOL:
            command = prefect_command("worker", "start", "--pool", pool, "--type", "process")
            processes[f"{pool} worker"] = stack.enter_context(command)
        say(
            f"Serving {store.home}. Prefect is at {redact(url).removesuffix('/api')}. Ctrl-C stops."
        )
        while not (ended := [name for name, p in processes.items() if p.poll() is not None]):
            with stop.heeded():
                time.sleep(0.5)
        if not stop.asked:
            raise FlarepipeError(f"Prefect's {ended[0]} stopped; its own messages are above.")


@contextmanager
def private_server(folder: Path, **settings: str) -> Iterator[str]:
    """A server with its files in the folder, which this process uses inside the block.

    Gives its API's address. Of Prefect's settings it has only those given here: the user's could
    name the database of a real server.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}/api"
    environment = {name: v for name, v in os.environ.items() if not name.startswith("PREFECT_")}
    environment |= TELEMETRY_OFF | settings | {"PREFECT_HOME": str(folder), "PREFECT_API_URL": url}
    arguments = "server", "start", "--no-ui", "--host", "127.0.0.1", "--port", str(port)
    with (
        prefect_command(
            *arguments, env=environment, cwd=folder, stdout=subprocess.DEVNULL
        ) as server,
        using_server(url),
    ):
        wait_for_server(server)
        yield url


class _Stopped(BaseException):
    pass


class _StopSignals:
    """Holds signals back, since one must not cut the starting or the ending of a process short."""

    def __init__(self) -> None:
        self.asked = self._heeding = False
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, self._receive)

    @contextmanager
    def heeded(self) -> Iterator[None]:
        """A block that a signal, held back or new, ends with ``_Stopped``."""
        try:
            self._heeding = True
            if not self.asked:
                yield
        finally:
            self._heeding = False
            # A library may have swallowed the handler's exception, or turned it into another.
            if self.asked:
                raise _Stopped

    def _receive(self, *_: object) -> None:
        self.asked = True
        if self._heeding:
            self._heeding = False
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
def prefect_command(*arguments: str, **options: Any) -> Iterator[subprocess.Popen]:
    """A Prefect command that ends, with its descendants, when the block or this process does.

    The options are those of ``Popen``.
    """
    command = [sys.executable, "-m", "prefect", "--no-prompt", *arguments]
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, process_group=0
    ) as guard:
        try:
            process = psutil.Popen(
                command, stdin=subprocess.DEVNULL, process_group=guard.pid, **options
            )
            try:
                yield process
            finally:
                _end(process)
                process.poll()
        finally:
            os.killpg(guard.pid, signal.SIGKILL)


def _end(root: psutil.Process) -> None:
    """Follows descendants as they appear, since a worker starts runs outside its process group."""
    family = {root}
    for number in signal.SIGTERM, signal.SIGKILL:
        for process in (family := _living(family)):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        deadline = time.monotonic() + _STOP_SECONDS
        while (family := _living(family)) and time.monotonic() < deadline:
            time.sleep(0.05)


def _living(family: set[psutil.Process]) -> set[psutil.Process]:
    """Those of the processes that still run, and their descendants."""
    living = set()
    for process in family:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living |= {process, *process.children(recursive=True)}
    return living
