from datetime import timedelta

import polars as pl

from flarepipe import times
from flarepipe.forecast.archive import (
    issued_files,
    last_issue_time,
    latest_forecast,
    previous_forecast,
)
from flarepipe.forecast.census import take_census
from flarepipe.forecast.schema import flag_automatic
from flarepipe.store import Store

STAMP, MODEL = "20240101T000000Z", "20150101-2a67d8bf"


def test_a_copy_is_never_counted_as_a_forecast(store):
    real = [f"{STAMP}_{MODEL}.parquet", f"{STAMP}_live.parquet"]
    endings = ".bak", " copy", " (1)", "-old", "_2", "2"
    strays = [name.replace(".", f"{ending}.") for name in real for ending in endings]
    strays.append("20241399T000000Z_live.parquet")
    for name in real + strays:
        store.forecasts.write_bytes(name, b"")
    assert list(issued_files(store)) == real
    assert take_census(store).strays == sorted(strays)


def test_issues_are_found_by_time(home):
    store, first, hour = Store(home), times.as_utc(STAMP), timedelta(hours=1)
    assert (last_issue_time(store), latest_forecast(store)) == (None, None)
    for hours, ending in (0, "live"), (1, "live"), (1, "own"), (2, MODEL):
        name = f"{times.file_stamp(first + hours * hour)}_{ending}.parquet"
        store.forecasts.write_frame(name, pl.DataFrame({"hours": hours, "ending": ending}))
    assert list(issued_files(store, first + hour, first + 2 * hour).values()) == [first + hour] * 2
    assert last_issue_time(store, first + hour) == first + hour
    assert last_issue_time(store, first - hour) is None
    assert latest_forecast(store).row(0) == (2, MODEL)
    assert previous_forecast(store, first + 2 * hour).row(0) == (1, "live")
    assert previous_forecast(store, first) is previous_forecast(store, first + 200 * hour) is None


def test_only_live_updates_are_flagged_as_automatic():
    midnight, later = times.as_utc(STAMP), times.as_utc("2024-01-01T00:20")
    rows = [(midnight, "live", []), (later, "hindcast", []), (later, "live", ["small"])]
    forecasts = pl.DataFrame(rows, ["issue_time", "mode", "flags"], orient="row")
    assert flag_automatic(forecasts)["flags"].to_list() == [[], [], ["small", "automatic"]]
