from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest
from typer.testing import CliRunner

from flarepipe.cli import app
from flarepipe.errors import SourceError
from flarepipe.replay import synthetic_sun
from flarepipe.replay.sun import _bulletins
from flarepipe.sources.outcomes import OUTCOMES
from flarepipe.store import Store
from flarepipe.swpc.bulletins import read_bulletins
from flarepipe.swpc.fetch import NEEDED_FOR, fetch_bulletins
from flarepipe.times import as_utc

NOW, HOUR, DAY = as_utc("2024-02-05"), timedelta(hours=1), timedelta(days=1)
EVER = as_utc("1996-01-01"), as_utc("2030-01-01")


@pytest.fixture
def fetch(store, replay, set_clock):
    """Fetches as a live run does, and returns the names of the files that were asked for."""

    def run(now, period=None, into=store):
        set_clock(now)
        replay.requests.clear()
        settings = replay.settings(request_attempts=1)
        fetch_bulletins(into, settings, *(period or (now - NEEDED_FOR, now)))
        return [path.rpartition("/")[2] for _, path in replay.requests]

    return run


def spoil(replay, monkeypatch, ending, body):
    answer = type(replay).answer
    monkeypatch.setattr(
        replay, "answer", lambda p, q: body if p.endswith(ending) else answer(replay, p, q)
    )


def test_three_requests_a_day(store, fetch):
    assert len(fetch(NOW)) == 3
    rows = read_bulletins(store, NOW - NEEDED_FOR, NOW)
    assert rows.drop_nulls().height == 30 and rows["issued"][-1] == NOW - 2 * HOUR
    assert [len(fetch(NOW + hours * HOUR)) for hours in (1, 21, 22, 23)] == [0, 0, 3, 0]


def test_a_later_backfill_gives_what_the_live_run_saw(store, fetch, replay, sun, tmp_path):
    replay.sun = replace(sun, records=sun.records.filter(pl.col("time") < NOW - 2 * HOUR))
    fetch(NOW)
    replay.sun, period = sun, (NOW - 5 * DAY, NOW)
    other = Store(str(tmp_path / "other"))
    assert len(fetch(NOW + 99 * DAY, period, other)) == 5
    assert fetch(NOW + 100 * DAY, period, other) == []
    live, later = (read_bulletins(s, *period).drop("^p_c.*$") for s in (store, other))
    assert live.equals(later) and live.height == 5


def test_an_absent_day_is_asked_for_again_only_while_it_may_come(fetch, replay, monkeypatch):
    spoil(replay, monkeypatch, "RSGA.txt", None)
    replay.down = {"swpc"}

    def asked(now):
        with pytest.raises(SourceError, match="503"):
            fetch(now, (NOW - 10 * DAY, NOW))
        return sum(service == "ncei" for service, _ in replay.requests)

    assert [asked(NOW + wait) for wait in (HOUR, 2 * HOUR, 9 * DAY, 11 * DAY)] == [10, 0, 6, 0]


def test_a_wrong_address_is_named(fetch, replay, monkeypatch):
    spoil(replay, monkeypatch, "RSGA.txt", None)
    with pytest.raises(SourceError, match="FLAREPIPE_NCEI_URL"):
        fetch(NOW + 99 * DAY, (NOW - 14 * DAY, NOW))


def test_one_broken_product_costs_only_its_own_values(store, fetch, replay, monkeypatch):
    spoil(replay, monkeypatch, "solar_probabilities.json", "<html>")
    with pytest.raises(SourceError, match="not JSON"):
        fetch(NOW)
    rows = read_bulletins(store, NOW - NEEDED_FOR, NOW)
    assert (rows["p_m_day1"].count(), rows["p_c_day1"].count()) == (30, 0)
    assert OUTCOMES.read(store)["SWPC probabilities"].failing
    spoil(replay, monkeypatch, "nothing", None)
    assert fetch(NOW + HOUR) == ["solar_probabilities.json"]
    assert read_bulletins(store, NOW - NEEDED_FOR, NOW).drop_nulls().height == 30


def test_a_row_that_comes_early_waits_and_a_late_one_is_asked_for_hourly(
    store, fetch, replay, archive, monkeypatch
):
    body = (archive / "replies/swpc/solar_probabilities_2026-11-04.json").read_bytes()
    replies = {"solar_probabilities.json": body, "f107_cm_flux.json": "[]"}
    replies["sgarf.txt"] = (archive / "replies/swpc/sgarf_2026-11-04.txt").read_bytes()
    monkeypatch.setattr(replay, "answer", lambda path, _: replies.get(path.rpartition("/")[2]))

    def asked(now):
        return len(fetch(as_utc(now), (as_utc(now) - HOUR, as_utc(now))))

    asked("2026-11-04T21:55")
    assert read_bulletins(store, *EVER)["issued"][-1] == as_utc("2026-11-03T22:00")
    assert [asked(f"2026-11-05T{time}") for time in ("22:05", "22:20", "23:05")] == [3, 0, 3]


def test_the_replay_serves_real_bulletins_as_they_were_issued(
    store, fetch, replay, sun, archive, tmp_path
):
    (tmp_path / "2014_RSGA.tar.gz").symlink_to(archive / "swpc-forecasts/2014_RSGA.tar.gz")
    replay.sun = replace(sun, synthetic=False, bulletins=_bulletins(tmp_path))
    assert len(fetch(as_utc("2014-10-24T21:59"))) == 3
    newest = read_bulletins(store, *EVER).row(-1, named=True)
    assert (newest["issued"], newest["radio_flux"]) == (as_utc("2014-10-23T22:00"), 227)


def test_a_period_before_sharp_gives_flares_and_bulletins(store, replay):
    replay.sun = synthetic_sun(start=as_utc("2003-10-25"), days=5)
    result = CliRunner().invoke(app, ["fetch", "--start", "2003-10-26", "--end", "2003-10-29"])
    assert result.exit_code == 0 and "Bulletins: 3 days" in result.stdout
    assert read_bulletins(store, *EVER).height == 3 and store.flares.months()
    assert not any("rs_list" in path for _, path in replay.requests)
