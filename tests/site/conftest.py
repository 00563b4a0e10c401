import shutil
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from flarepipe import times
from flarepipe.replay import Replay
from flarepipe.settings import load_settings
from flarepipe.site import publish
from flarepipe.store import Store
from flarepipe.swpc.fetch import fetch_bulletins
from flarepipe.swpc.latest import fetch_latest_flare
from flarepipe.verification import verify
from tests.issuing import fetch_and_issue

NOW, DAY = times.as_utc("2024-01-30"), timedelta(days=1)


@contextmanager
def replaying(sun):
    with Replay(sun) as replay, pytest.MonkeyPatch.context() as patch:
        patch.setattr(times, "now", lambda: replay.now)
        yield replay


def issue_at(time, store, replay):
    replay.now = time
    fetch_bulletins(store, replay.settings(), time - 3 * DAY, time)
    return fetch_and_issue(store, replay)


@pytest.fixture(scope="session")
def three_days(sun, tmp_path_factory):
    home = tmp_path_factory.mktemp("issued")
    with replaying(sun) as replay:
        for days in 2, 1, 0:
            issue_at(NOW - days * DAY, Store(str(home), synthetic=True), replay)
    return home


@pytest.fixture(scope="session")
def scenes(three_days, sun, tmp_path_factory):
    """Published stores that no test changes, each with the time of its publication."""
    folder, found = tmp_path_factory.mktemp("scenes"), {}

    def following_on(name):
        return Store(str(shutil.copytree(three_days, folder / name)))

    def finish(name, store):
        verify(store, replay.settings())
        publish(store, replay.settings(flux_scale="modern"))
        found[name] = store, replay.now

    with replaying(sun) as replay:
        replay.now = NOW
        finish("daily", following_on("daily"))

        # An update, and then a long M flare that has peaked and not yet ended.
        store = following_on("busy")
        flare = sun.flares.filter(
            pl.col("goes_class").str.contains("^[MX]"),
            pl.col("start") > NOW + DAY / 12,
            pl.col("end") - pl.col("peak") > timedelta(minutes=8),
        ).row(0, named=True)
        issue_at(flare["start"].replace(minute=0, second=0), store, replay)
        replay.now = flare["peak"] + timedelta(minutes=6)
        fetch_latest_flare(store, replay.settings())
        finish("busy", store)

        store, replay.down = following_on("outage"), {"jsoc"}
        issue_at(NOW + 3 * DAY, store, replay)
        finish("outage", store)

        faint = sun.flares.with_columns(noaa_ar=pl.lit(None, pl.Int32), goes_class=pl.lit("B1.0"))
        replay.sun, replay.down = replace(sun, nrt=sun.nrt.clear(), flares=faint), set()
        issue_at(NOW, store := Store(str(folder / "blank")), replay)
        finish("blank", store)
    return found


@pytest.fixture
def now(set_clock):
    set_clock(NOW)
    return NOW


@pytest.fixture
def issued(three_days, now, tmp_path):
    """A synthetic store with three daily live forecasts, the last issued just now."""
    return Store(str(shutil.copytree(three_days, tmp_path / "store")))


@pytest.fixture
def settings():
    return load_settings()
