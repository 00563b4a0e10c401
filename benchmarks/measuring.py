"""Timing, peak memory and tables. Standard library only."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain
from multiprocessing import forkserver


@dataclass(frozen=True)
class Measured:
    value: float
    peak_mb: float


def start_clean_parent():
    """Call while this process is still small: a child's peak memory starts from its parent's."""
    multiprocessing.set_start_method("forkserver")
    multiprocessing.set_forkserver_preload([])
    forkserver.ensure_running()


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(_with_peak, function, arguments).result()


def _with_peak(function, arguments):
    value = function(*arguments)
    return Measured(value, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def best_seconds(action, repeats=3):
    """The least of several timings, since other work on the machine only ever adds."""
    timings = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        timings.append(time.perf_counter() - began)
    return min(timings)


def verdict(met):
    return "met" if met else "**not met**"


def print_markdown(header, rows):
    for line in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(line)} |", flush=True)
    print()
