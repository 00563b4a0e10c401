import gzip
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flarepipe.errors import InputError, SourceError
from flarepipe.parameters import LORENTZ_PARAMETERS
from flarepipe.replay import FAULT_KINDS, Faults
from flarepipe.sharp.fetch import fetch_lorentz, fetch_recent, fetch_sharp
from flarepipe.sharp.records import KEY, read_records
from flarepipe.sources.jsoc import Jsoc
from flarepipe.sources.outcomes import OUTCOMES
from flarepipe.times import as_utc

MINUTE = timedelta(minutes=1)
UNSERVED = ["fetched_at", *LORENTZ_PARAMETERS]


def day(number):
    """A day of the made-up Sun, counted as days of January are."""
    return as_utc("2024-01-01") + timedelta(days=number - 1)


def assert_holds(store, series, served, start, end, ignoring=UNSERVED):
    """The store has exactly the records of the TAI days from ``start`` to before ``end``."""
    expected = served.filter(pl.col("time").is_between(start - MINUTE, end - MINUTE)).sort(KEY)
    assert not expected.is_empty()
    stored = read_records(store, series, day(-400), day(400))
    assert_frame_equal(stored.drop(ignoring), expected.drop(ignoring), check_exact=True)


def record_sets(replay):
    asked = (path for _, path in replay.requests if "rs_list" in path)
    return [path.partition("[][")[2].partition("]")[0] for path in asked]


def rewrite(replay, change):
    """Have the replay pass each `rs_list` reply through ``change``."""
    answer = replay.answer

    def changed(path, query):
        reply = json.loads(answer(path, query))
        return json.dumps(change(reply) if query["op"] == "rs_list" else reply)

    replay.answer = changed


def test_both_series_arrive_exactly_in_requests_of_up_to_a_week(store, replay):
    fetched = fetch_sharp(store, replay.settings(), day(22), day(34))
    assert record_sets(replay) == [
        "2024.02.01_00:00:00_TAI/2d",
        "2024.01.22_00:00:00_TAI/7d",
        "2024.01.29_00:00:00_TAI/3d",
    ]
    assert fetched.days == 12
    fetch_sharp(store, replay.settings(), day(22), day(34), "nrt")
    assert_holds(store, "definitive", replay.sun.records, day(22), day(34))
    assert_holds(store, "nrt", replay.sun.nrt, day(22), day(34))


def test_a_second_run_asks_only_for_missing_days(store, replay):
    fetch_sharp(store, replay.settings(), day(3), day(5))
    replay.requests.clear()
    assert fetch_sharp(store, replay.settings(), day(3), day(5)).days == 0
    assert replay.requests == []
    fetch_sharp(store, replay.settings(), day(2), day(6))
    assert record_sets(replay) == ["2024.01.02_00:00:00_TAI/1d", "2024.01.05_00:00:00_TAI/1d"]


def test_recent_definitive_days_are_fetched_again_for_late_tracks(store, replay, sun, set_clock):
    late = sun.records.filter(pl.col("time") > day(3))["harpnum"][0]
    replay.sun = replace(sun, records=sun.records.filter(pl.col("harpnum") != late))
    set_clock(day(40))
    fetch_sharp(store, replay.settings(), day(3), day(5))
    replay.sun = sun
    set_clock(day(47))
    fetch_sharp(store, replay.settings(), day(3), day(5))
    assert_holds(store, "definitive", sun.records, day(3), day(5))


def test_live_fetching_catches_up_after_a_stalled_pipeline(store, replay, sun, set_clock):
    def run(at):
        set_clock(at)
        fetch_recent(store, replay.settings(), at - timedelta(days=2), at)

    run(day(5))
    replay.sun = replace(sun, nrt=sun.nrt.filter(pl.col("time") < day(5)))
    run(day(12))
    replay.sun = sun
    run(day(16))
    replay.requests.clear()
    run(day(16) + timedelta(hours=2))
    assert record_sets(replay) == ["2024.01.14_00:00:00_TAI/3d"]
    assert_holds(store, "nrt", sun.nrt, day(3), day(16) + timedelta(hours=1) + MINUTE)


@pytest.mark.parametrize("cap", [2500, 400])
def test_requests_shrink_to_fit_the_record_cap(store, replay, cap):
    replay.record_cap = cap
    fetch_sharp(store, replay.settings(), day(2), day(7))
    assert_holds(store, "definitive", replay.sun.records, day(2), day(7))
    assert len(record_sets(replay)) == len(set(record_sets(replay)))


def test_every_kind_of_fault_is_outlasted(store, replay):
    replay.faults = Faults(script=[None, *FAULT_KINDS])
    fetch_sharp(store, replay.settings(request_timeout_seconds=1), day(2), day(4))
    assert_holds(store, "definitive", replay.sun.records, day(2), day(4))


def shorten(reply):
    reply["keywords"][5]["values"].pop()
    return reply


def overwrite(position, value):
    def change(reply):
        reply["keywords"][position]["values"] = [value] * reply["count"]
        return reply

    return change


@pytest.mark.parametrize(
    "change",
    [
        lambda reply: {},
        lambda reply: [],
        lambda reply: {"status": 0},
        lambda reply: {"status": 0, "count": 7},
        lambda reply: reply | {"count": 0},
        lambda reply: {"status": 1, "error": "database is down"},
        lambda reply: "busy",
        lambda reply: reply | {"status": "fine"},
        lambda reply: reply | {"keywords": 7},
        lambda reply: reply | {"keywords": [7, None, {"name": "HARPNUM", "values": {}}]},
        shorten,
        overwrite(1, "MISSING"),
        overwrite(1, "2020.01.01_00:00:00_TAI"),
        overwrite(3, "Invalid KeyLink"),
    ],
)
def test_a_broken_reply_is_never_stored_as_an_empty_day(store, replay, change):
    rewrite(replay, change)
    with pytest.raises(SourceError, match="JSOC"):
        fetch_sharp(store, replay.settings(request_attempts=2), day(2), day(3))
    assert OUTCOMES.read(store)["JSOC definitive"].failing
    del replay.answer
    fetch_sharp(store, replay.settings(), day(2), day(3))
    assert_holds(store, "definitive", replay.sun.records, day(2), day(3))
    assert not OUTCOMES.read(store)["JSOC definitive"].failing


def test_a_series_without_a_keyword_is_refused_before_any_query(store, replay):
    answer = replay.answer
    replay.answer = lambda path, query: answer(path, query).replace("R_VALUE", "RVALUE")
    with pytest.raises(SourceError, match="lacks the keywords R_VALUE"):
        fetch_sharp(store, replay.settings(), day(2), day(3))
    assert record_sets(replay) == []


def test_the_recorded_series_description_has_every_keyword(store, replay, archive):
    answer, recorded = replay.answer, (archive / "replies/jsoc/series_struct.json").read_bytes()
    replay.answer = lambda p, q: recorded if q["op"] == "series_struct" else answer(p, q)
    assert fetch_sharp(store, replay.settings(), day(2), day(3)).records > 0


def test_a_recorded_reply_is_read_through_the_client(replay, archive):
    with gzip.open(archive / "replies/jsoc/rs_list_harp3604.json.gz") as file:
        recorded = json.load(file)
    rewrite(replay, lambda reply: recorded)
    jsoc = Jsoc(replay.settings(), "hmi.sharp_cea_720s", ["QUALITY", "MEANSHR"])
    table = jsoc.keywords(datetime.fromisoformat("2014-01-08"), 11 * 24)
    values = {keyword["name"]: keyword["values"] for keyword in recorded["keywords"]}
    assert table.to_dict(as_series=False) == {name: values[name] for name in table.columns}
    assert table.shape == (1223, 4)


def test_what_arrived_before_an_outage_is_kept(store, replay):
    replay.faults = Faults(script=[None, None, *["unavailable"] * 20])
    with pytest.raises(SourceError, match="HTTP 503"):
        fetch_sharp(store, replay.settings(request_attempts=1), day(2), day(12))
    assert_holds(store, "definitive", replay.sun.records, day(2), day(9))


def test_a_truly_empty_day_is_stored_as_one(store, replay):
    assert fetch_sharp(store, replay.settings(), day(-9), day(-8)).days == 1
    assert fetch_sharp(store, replay.settings(), day(-9), day(-8)).days == 0


def test_a_deleted_file_is_fetched_again_even_in_parts(store, replay):
    fetch_sharp(store, replay.settings(), day(2), day(6))
    Path(store.sharp("definitive").location("2024-01.parquet")).unlink()
    fetch_sharp(store, replay.settings(), day(2), day(3))
    fetch_sharp(store, replay.settings(), day(2), day(6))
    assert_holds(store, "definitive", replay.sun.records, day(2), day(6))


def test_lorentz_parameters_join_stored_records_and_add_none(store, replay):
    for end in day(3), day(4):
        fetch_sharp(store, replay.settings(), day(2), end)
        fetch_lorentz(store, replay.settings(), day(2), day(5))
        assert_holds(store, "definitive", replay.sun.records, day(2), end, ["fetched_at"])


def test_fetches_that_share_a_store_make_one_request_at_a_time(store, replay):
    answer, busy, overlaps = replay.answer, threading.Lock(), []

    def watched(path, query):
        overlaps.append(busy.locked())
        with busy:
            time.sleep(0.02)
            return answer(path, query)

    replay.answer = watched
    with ThreadPoolExecutor(3) as pool:
        list(
            pool.map(lambda n: fetch_sharp(store, replay.settings(), day(n), day(n + 1)), [2, 3, 4])
        )
    assert overlaps == [False] * 6
    assert_holds(store, "definitive", replay.sun.records, day(2), day(5))


@pytest.mark.parametrize(
    "period",
    [("2024-01-02", "2024-01-02"), ("1999-01-01", "2000-01-01"), ("2999-01-01", "3000-01-01")],
)
def test_a_period_without_records_is_refused(store, replay, period):
    with pytest.raises(InputError):
        fetch_sharp(store, replay.settings(), *map(as_utc, period))
    assert replay.requests == []
