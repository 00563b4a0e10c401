"""The daily run on the real days of NOAA 12192, with a service that answers wrongly."""

from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from flarepipe.flows.live import daily
from flarepipe.health import check_health
from flarepipe.parameters import DEFAULT_PARAMETERS
from flarepipe.periods import headline_rows
from flarepipe.replay import archived_sun
from flarepipe.store import Store
from flarepipe.times import as_utc

NOW, DAY = as_utc("2014-10-25"), timedelta(days=1)


@pytest.fixture
def sun(archive):
    return archived_sun(archive)


def with_records(sun, since, change):
    late = pl.col("time") > NOW - since
    spoiled = (
        pl.when(late).then(value).otherwise(name).alias(name) for name, value in change.items()
    )
    return replace(sun, nrt=sun.nrt.with_columns(spoiled))


@pytest.mark.slow
@pytest.mark.usefixtures("prefect")
def test_each_fault_gives_a_right_or_a_labelled_forecast(
    sun, replay, set_clock, tmp_path, monkeypatch
):
    set_clock(NOW + timedelta(minutes=1))

    def run(name, served):
        replay.sun = served
        monkeypatch.setenv("FLAREPIPE_HOME", str(tmp_path / name))
        forecast = daily(NOW, return_state=True).result().forecast
        health = check_health(Store(str(tmp_path / name)), replay.settings())
        return headline_rows(forecast).row(0, named=True), " ".join(
            health.problems + health.warnings
        )

    clean, _ = run("clean", sun)
    assert clean["status"] == "ok" and clean["p_m"] > 0.7
    last_seen = {
        name: pl.when(pl.col("time") <= NOW - DAY).then(name).forward_fill().over("harpnum")
        for name in DEFAULT_PARAMETERS
    }
    faults = {
        "TOTUSJH": with_records(sun, DAY / 4, {"TOTUSJH": pl.col("TOTUSJH") / 1000}),
        "frozen": with_records(sun, DAY, last_seen),
        "silent": sun.with_silent_lists(NOW - 2 * DAY, NOW + DAY),
        "outage": sun.with_goes_outage(NOW - 2 * DAY, NOW + DAY),
    }
    for cause, served in faults.items():
        disk, findings = run(cause, served)
        assert disk["status"] != "ok" and cause in findings.replace(str(tmp_path / cause), "")
        assert disk["p_m"] > 0.5, cause
