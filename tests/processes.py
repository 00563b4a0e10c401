"""Helpers for tests that start other processes."""

import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=240):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)
    return value


def flarepipe(*arguments):
    command = [sys.executable, "-m", "flarepipe", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def offline_pip(target):
    """The variables with which `pip install` builds a folder into ``target`` and asks no index."""
    flags = "NO_INDEX", "NO_DEPS", "NO_CACHE_DIR", "DISABLE_PIP_VERSION_CHECK"
    # pip reads 0 here as --no-build-isolation.
    variables = {"PIP_NO_BUILD_ISOLATION": "0", "PIP_TARGET": str(target)}
    return variables | {f"PIP_{flag}": "1" for flag in flags}
