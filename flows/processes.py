"""Starting Prefect's commands so that none of their processes is left behind."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

_STOP_SECONDS = 15
#: Waits for its input to close, which happens however we end, and then ends its process group.
_GUARD = f"trap '' TERM; read _; kill -s TERM 0; sleep {_STOP_SECONDS}; kill -s KILL 0"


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
