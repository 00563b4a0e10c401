from datetime import timedelta

import polars as pl
import pytest

from flarepipe.flows.live import daily
from flarepipe.forecast.archive import issued_files, read_forecasts
from flarepipe.replay import archived_sun
from flarepipe.store import Folder
from flarepipe.times import as_utc


@pytest.fixture
def sun(archive):
    return archived_sun(archive)


@pytest.mark.slow
@pytest.mark.usefixtures("prefect")
def test_daily_runs_across_the_outage_of_2014(store, replay, set_clock, monkeypatch):
    reads, read = [], Folder.read
    monkeypatch.setattr(Folder, "read", lambda *a: reads.append(a[0].key) or read(*a))
    # Each day on either side of the outage, and one day in ten inside it.
    numbers = *range(4, 8), *range(11, 53, 10), *range(53, 60)
    days = [as_utc("2014-08-05") + timedelta(days=n) for n in numbers]
    states, work = [], []
    for day in days:
        set_clock(day + timedelta(minutes=1))
        replay.down = {"jsoc"} if day.month == 9 and day.day <= 10 else set()
        states.append(daily(day, return_state=True).name)
        work.append((len(replay.requests), len(reads) - reads.count("forecasts")))
        replay.requests.clear()
        reads.clear()

    assert list(issued_files(store).values()) == days
    disk = read_forecasts(store).filter(scope="full_disk", horizon_hours=24)
    assert not disk["p_m"].has_nulls()
    assert states == ["Completed" if status == "ok" else "Degraded" for status in disk["status"]]
    in_outage = pl.col("issue_time").is_between(as_utc("2014-08-16"), as_utc("2014-09-26"))
    assert set(disk.filter(in_outage)["status"]) <= {"stale", "no_sharp_data"}
    assert set(disk.head(3)["status"]) == set(disk.tail(5)["status"]) == {"ok"}

    # Requests and file reads stand for run time, which a shared machine cannot measure. Reads
    # of forecasts are left out: verification goes over about four months of them, which is
    # longer than this test.
    for early, late in zip(zip(*work[1:4], strict=True), zip(*work[-5:], strict=True), strict=True):
        assert min(late) <= 1.25 * max(early)
