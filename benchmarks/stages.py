"""One timing per function, in seconds. Each runs in a process of its own, start-up aside."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl

from benchmarks.measuring import best_seconds
from flarepipe import times
from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.parameters import SHARP_PARAMETERS
from flarepipe.settings import Settings
from flarepipe.sharp.importing import import_sharp
from flarepipe.sharp.keywords import POSITIONS
from flarepipe.sharp.records import read_records, stored_months, write_records
from flarepipe.store import Store

DAY = timedelta(days=1)


def dataset(home, repeats=3):
    def afresh():
        shutil.rmtree(Path(home, "datasets"), ignore_errors=True)
        build_dataset(Store(home), DatasetSpec())

    return best_seconds(afresh, repeats)


def dataset_in_pandas(home):
    from benchmarks.peers import pandas_dataset

    with tempfile.TemporaryDirectory() as scratch:
        return best_seconds(lambda: pandas_dataset(home, f"{scratch}/windows.parquet"), 1)


def dataset_rewritten(home):
    with tempfile.TemporaryDirectory() as scratch:
        files = list(Path(home).glob("datasets/default/*.parquet"))
        return best_seconds(
            lambda: [
                pl.read_parquet(file).write_parquet(Path(scratch, file.name)) for file in files
            ]
        )


def dataset_after_a_day(home):
    """The last three days of the store's last whole month arrive one by one."""
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(shutil.copytree(home, f"{scratch}/store"))
        *_, month, later = stored_months(store, "definitive")
        start, end = times.month_bounds(month)
        records = read_records(store, "definitive", start, end)
        for name in month, later:
            store.sharp("definitive").delete(f"{name}.parquet")
        timings = []
        for back in 3, 2, 1, 0:
            write_records(store, "definitive", records.filter(pl.col("time") < end - back * DAY))
            timings.append(best_seconds(lambda: build_dataset(store, DatasetSpec()), 1))
    return min(timings[1:])


def fetch(url, start, days):
    from flarepipe.sharp.fetch import fetch_sharp

    def into_empty_store():
        with tempfile.TemporaryDirectory() as home:
            fetch_sharp(Store(home), Settings(jsoc_url=url), start, start + days * DAY)

    return best_seconds(into_empty_store, 5)


def fetch_in_drms(url, start, days):
    from benchmarks.peers import drms_fetch

    keywords = ["HARPNUM", "T_REC", "DATE", "QUALITY", "NOAA_ARS", *POSITIONS, *SHARP_PARAMETERS]
    with tempfile.TemporaryDirectory() as scratch:
        return best_seconds(lambda: drms_fetch(url, keywords, start, days, f"{scratch}/f"), 5)


def backtest(home, start, singly):
    """A year of daily forecasts; the one by one timing also checks that the numbers agree."""
    from polars.testing import assert_frame_equal

    from flarepipe.forecast.issue import compute_forecast
    from flarepipe.model.registry import serving_card
    from flarepipe.verification.hindcast import hindcast

    store, days = Store(home), [start + day * DAY for day in range(365)]
    card, found = serving_card(store, "modern"), []
    if not singly:
        return best_seconds(lambda: hindcast(store, card, days))
    seconds = best_seconds(lambda: found.extend(compute_forecast(store, card, d) for d in days), 1)
    together = hindcast(store, card, days).select(found[0].columns)
    # Regions of equal risk may be ranked either way.
    order = "issue_time", "horizon_hours", "scope", "harpnum", pl.col("noaa_ars").list.first()
    assert_frame_equal(together.sort(order), pl.concat(found).sort(order), rel_tol=1e-4)
    return seconds


def import_records(home, files):
    return best_seconds(lambda: import_sharp(Store(home), files, "definitive"), 1)


def training_epoch(home):
    """A whole ``train`` of two epochs, so that the peak memory is a real one. Times the second."""
    from flarepipe.model.configurations import SERVICE
    from flarepipe.training import train

    checkpoints, pack = [], train.pack_tensors
    train.pack_tensors = lambda state: checkpoints.append(time.perf_counter()) or pack(state)
    short = replace(SERVICE, loop=replace(SERVICE.loop, epochs=2))
    train.train(Store(home), Settings(), configuration=short, promote=True)
    return checkpoints[1] - checkpoints[0]


def command(home, *arguments, repeats=5, **environment):
    """Through the command line, start-up included."""
    executable = Path(sys.executable).with_name("flarepipe")
    environment = os.environ | {"FLAREPIPE_HOME": home} | environment

    def run():
        result = subprocess.run([executable, *arguments], env=environment, capture_output=True)
        if result.returncode and arguments != ("status",):  # which fails on an idle store
            raise RuntimeError(result.stderr.decode())

    return best_seconds(run, repeats)
