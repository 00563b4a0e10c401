"""Timing, peak memory and tables. Standard library only."""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain
from multiprocessing import forkserver
from pathlib import Path

_OURS = Path(sys.executable).with_name("flarepipe")


@dataclass(frozen=True, order=True)
class Cost:
    """What a process took. ``cpu_seconds`` includes its children's."""

    seconds: float
    cpu_seconds: float
    peak_mb: float

    def __str__(self):
        return f"{self.seconds:.1f} s (CPU {self.cpu_seconds:.1f} s)"


@dataclass(frozen=True)
class Flarepipe:
    """A checkout's command, with a store and Prefect's files in a folder of its own."""

    folder: Path
    executable: Path = _OURS
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def home(self):
        return self.folder / "store"

    @property
    def options(self):
        """For ``Popen``. They keep out the user's settings, and so the user's store and server."""
        self.folder.mkdir(parents=True, exist_ok=True)
        unwanted = "FLAREPIPE_", "PREFECT_", "PYTHONDONTWRITEBYTECODE"
        kept = {name: v for name, v in os.environ.items() if not name.startswith(unwanted)}
        own = {"FLAREPIPE_HOME": str(self.home), "PREFECT_HOME": str(self.folder / "prefect")}
        return {"env": kept | own | self.variables, "cwd": self.folder}

    def within(self, name):
        """The same command with an empty store."""
        return replace(self, folder=self.folder / name)

    def __call__(self, *arguments):
        return in_own_process(_cost, [self.executable, *map(str, arguments)], self.options)

    def python(self, program):
        """The cost of a program that is run as the command would be."""
        return in_own_process(_cost, [sys.executable, "-c", program], self.options)


def _cost(command, options):
    began = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True, **options)
    seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stdout}{result.stderr}")
    return Cost(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def start_clean_parent():
    """Call while this process is still small: a child's peak memory starts from its parent's."""
    multiprocessing.set_start_method("forkserver")
    multiprocessing.set_forkserver_preload([])
    forkserver.ensure_running()


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def seconds_of(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def best_in_turns(*measurements, rounds=3):
    """The least result of each, since other work on the machine only ever adds.

    They take turns, so that all meet the machine in the same state.
    """
    results = [[measure() for measure in measurements] for _ in range(rounds)]
    return [min(each) for each in zip(*results, strict=True)]


HEADER = ["What", "Ours", "Reference", "Ratio", "Target"]


def row(what, ours, reference, ratio, *, at_most=None, at_least=None):
    met = ratio <= at_most if at_most else ratio >= at_least
    target = f"At most {at_most}" if at_most else f"At least {at_least}"
    return [what, str(ours), str(reference), f"{ratio:.2f}", f"{target}: {verdict(met)}"]


def time_row(what, ours, reference, at_most):
    return row(what, ours, reference, ours.seconds / reference.seconds, at_most=at_most)


def unmeasured(what, why, ours=""):
    return [what, str(ours), "", "", f"Not measured: {why}"]


def verdict(met):
    return "met" if met else "**not met**"


def print_markdown(header, rows):
    for line in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(line)} |", flush=True)
    print()
