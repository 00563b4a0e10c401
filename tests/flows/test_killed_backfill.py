import random
import subprocess
import sys
import time
from itertools import count

import pytest
from polars.testing import assert_frame_equal

from flarepipe.flares.catalogue import load_catalogue
from flarepipe.replay import Faults, synthetic_sun
from flarepipe.sharp.records import read_records
from flarepipe.store import Store


@pytest.mark.slow
def test_a_backfill_killed_twenty_times_among_faults_ends_as_a_clean_one(
    replay, tmp_path, monkeypatch
):
    sun = replay.sun = synthetic_sun(days=91)
    arguments = "fetch", "--start", "2024-01-01", "--end", "2024-04-01", "--lorentz"
    chance = random.Random(0)

    def contents(home):
        catalogue = load_catalogue(Store(home), "modern")
        records = read_records(Store(home), "definitive", sun.start, sun.end)
        return records.drop("fetched_at"), catalogue.flares, catalogue.coverage

    def run(*, kill):
        """The exit status. The kill comes a random while after a random number of requests."""
        last = len(replay.requests) + chance.randint(1, 50)
        with subprocess.Popen([sys.executable, "-m", "flarepipe", *arguments]) as process:
            while kill and process.poll() is None:
                if len(replay.requests) >= last:
                    time.sleep(chance.uniform(0, 0.2))
                    process.kill()
                    break
                time.sleep(0.002)
        return process.returncode

    assert run(kill=False) == 0
    clean = contents(str(tmp_path / "store"))
    assert clean[0].height > 90_000 and clean[1].height == sun.flares.height

    replay.faults = Faults(rate=0.2)
    monkeypatch.setenv("FLAREPIPE_REQUEST_TIMEOUT_SECONDS", "1")
    kills = 0
    for number in count():  # a backfill that gets through early is followed by a new one
        home = str(tmp_path / f"killed-{number}")
        monkeypatch.setenv("FLAREPIPE_HOME", home)
        while (status := run(kill=kills < 20)) != 0:
            kills += status < 0
        for ours, theirs in zip(contents(home), clean, strict=True):
            assert_frame_equal(ours, theirs, check_exact=True)
        if kills == 20:
            break
