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
