from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

from benchmarks.five_years import CountingBackend
from flarepipe import times
from flarepipe.forecast.archive import keep_forecast
from flarepipe.forecast.census import keep_census, take_census
from flarepipe.store import Store, backend, layout

NOW = times.as_utc("2024-07-10")


def touch(store, *names):
    for name in names:
        Path(store.forecasts.location(name)).touch()


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Half a year of hourly issues, in a folder that is listed as S3 is."""
    monkeypatch.setattr(layout, "_open_backend", CountingBackend)
    monkeypatch.setattr(times, "now", lambda: NOW)
    store = Store(str(tmp_path))
    (tmp_path / "forecasts").mkdir()
    issued = (NOW - timedelta(hours=n) for n in range(24 * 180))
    touch(store, *(f"{times.file_stamp(time)}_live.parquet" for time in issued))
    keep_census(store)
    return store


def test_a_census_lists_the_present_month_and_one_other(store):
    store.forecasts.backend.requests.clear()
    census = take_census(store)
    assert store.forecasts.backend.requests["list"] == 2
    assert census.months == take_census(store, complete=True).months and len(census.months) == 7


def test_what_others_do_to_old_months_is_found_within_one_round(store):
    strays = ["1999.parquet", "20240301T000000Z_live copy.parquet", "202406x.parquet"]
    touch(store, *strays, "20200101T000000Z_live.parquet")
    store.forecasts.delete("20240501T000000Z_live.parquet")
    for _ in range(9):
        keep_census(store)
    assert take_census(store).strays == strays
    for name in strays:
        store.forecasts.delete(name)
    census, complete = take_census(store), take_census(store, complete=True)
    assert (census.strays, census.months) == ([], complete.months)


def test_a_forecast_for_an_old_time_is_seen_at_once(store):
    before = take_census(store).months
    row = {"issue_time": times.as_utc("2024-04-02T00:30"), "model_id": "own", "mode": "hindcast"}
    keep_forecast(store, pl.DataFrame([row]))
    after = take_census(store).months
    assert [month for month in after if after[month] != before[month]] == ["2024-04"]


def test_remembered_names_are_given_up_when_the_folder_changes(store, monkeypatch):
    monkeypatch.setattr(backend.time, "time_ns", lambda: 2**62)
    folder = Path(store.forecasts.location())
    count, changed = len(store.forecasts.names()), folder.stat().st_mtime
    touch(store, "new", ".hidden")
    backend.os.utime(folder, (changed + 1, changed + 1))
    assert len(store.forecasts.names()) == count + 1
