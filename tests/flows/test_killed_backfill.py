import multiprocessing
import os
import random
import sys
import time
from itertools import count

import pytest
from polars.testing import assert_frame_equal

from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flows.history import backfill
from flarepipe.replay import Faults, synthetic_sun
from flarepipe.sharp.records import read_records
from flarepipe.store import Store
from flarepipe.times import as_utc

PERIOD = as_utc("2024-01-01"), as_utc("2024-04-01")


def run_flow(environment):
    os.environ.update(environment)
    state = backfill(*PERIOD, lorentz=True, return_state=True)
    sys.exit(state.name != "Completed")


def tables(home):
    catalogue = load_catalogue(Store(str(home)), "modern")
    records = read_records(Store(str(home)), "definitive", *PERIOD)
    return records.drop("fetched_at"), catalogue.flares, catalogue.coverage


def file_names(home):
    """Hidden files are half-written ones, which nothing reads."""
    return {file.relative_to(home) for file in home.rglob("[!.]*")}


@pytest.mark.slow
@pytest.mark.usefixtures("prefect")
def test_a_backfill_killed_twenty_times_among_faults_ends_as_a_clean_one(
    replay, tmp_path, monkeypatch
):
    sun = replay.sun = synthetic_sun(days=91)
    chance = random.Random(0)
    # Forked from a process that has done the imports, which take longer than most of the runs.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["pytest", "flarepipe.flows.history", "flarepipe.sources.hek"])

    def run(home, *, kill):
        """The exit status. The kill comes a random while after a random number of requests."""
        last = len(replay.requests) + chance.randint(1, 50)
        environment = dict(os.environ, FLAREPIPE_HOME=str(home))
        process = processes.Process(target=run_flow, args=[environment])
        process.start()
        while kill and process.is_alive():
            if len(replay.requests) >= last:
                time.sleep(chance.uniform(0, 0.2))
                process.kill()
                break
            time.sleep(0.002)
        process.join()
        return process.exitcode

    assert run(tmp_path / "clean", kill=False) == 0
    clean = tables(tmp_path / "clean")
    assert clean[0].height > 90_000 and clean[1].height == sun.flares.height

    replay.faults = Faults(rate=0.2)
    monkeypatch.setenv("FLAREPIPE_REQUEST_TIMEOUT_SECONDS", "1")
    kills = failures = 0
    for number in count():  # a backfill that gets through early is followed by a new one
        home = tmp_path / f"killed-{number}"
        while (status := run(home, kill=kills < 20)) != 0:
            kills += status < 0
            failures += status > 0
            assert failures < 10, "the flow keeps failing"
        for ours, theirs in zip(tables(home), clean, strict=True):
            assert_frame_equal(ours, theirs, check_exact=True)
        assert file_names(home) == file_names(tmp_path / "clean")
        if kills == 20:
            break
