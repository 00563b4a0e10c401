import shutil
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from flarepipe import times
from flarepipe.flares.importing import import_flares
from flarepipe.forecast.archive import keep_forecast, latest_forecast
from flarepipe.replay import Replay
from flarepipe.settings import load_settings
from flarepipe.site import publish, writing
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


def keep_hindcasts(store, model, path):
    """Every other day of 69 has an M flare and a forecast of 90%. One of 10% has an X9.3."""
    start = times.as_utc("2017-07-01")
    classes = ["M1.0" if day % 2 == 0 else "C1.0" for day in range(71)]
    classes[66], classes[67] = "M4.0", "X9.3"
    lines = [
        f"{start + day * DAY + DAY * part / 6:%F %H:%M},{name if part == 3 else 'C1.0'},12673"
        for day, name in enumerate(classes)
        for part in range(6)
    ]
    path.write_text("\n".join(["peak,goes_class,noaa_ar", *lines]))
    import_flares(store, [path])
    for day in range(69):
        moved = pl.col(pl.Datetime) + (start + day * DAY - model["issue_time"][0])
        chances = {"p_m": 0.9 - day % 2 * 0.8, "p_x": 0.02}
        keep_forecast(store, model.with_columns(moved, mode=pl.lit("hindcast"), **chances))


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
    empty = replace(sun, nrt=sun.nrt.clear(), records=sun.records.clear(), flares=faint)
    with replaying(empty) as replay:
        issue_at(NOW, store := Store(str(folder / "blank")), replay)
        finish("blank", store)

        model = latest_forecast(store).filter(horizon_hours=24)
        keep_hindcasts(store := Store(str(folder / "record")), model, folder / "flares.csv")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(writing, "PAGES_AT_ONCE", 1)
            finish("record", store)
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
