import json
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.fetch import fetch_flares
from flarepipe.replay import Replay, archived_sun
from flarepipe.sources.outcomes import OUTCOMES
from flarepipe.store import Store
from flarepipe.times import as_utc, each_day

START, END = as_utc("2024-01-29"), as_utc("2024-02-03")
FIELDS = ["start", "peak", "end", "goes_class", "noaa_ar"]


def fetch(store, replay, start=START, end=END):
    result = fetch_flares(store, replay.settings(request_attempts=1), start, end)
    return result, load_catalogue(store, "modern")


def truth(sun):
    return set(sun.flares.filter(pl.col("start").is_between(START, END, "left"))[FIELDS].rows())


def rewrite(replay, monkeypatch, part, change):
    """Pass the bodies of the paths that hold ``part`` through ``change``."""
    answer = replay.answer
    monkeypatch.setattr(
        replay, "answer", lambda p, q: change(answer(p, q)) if part in p else answer(p, q)
    )


def test_all_sources_give_each_flare_once_and_are_not_asked_twice(store, replay, sun):
    replay.blank_hek_regions, replay.hek_page_size = True, 20
    result, catalogue = fetch(store, replay)
    assert not result.failures and result.changed > 0
    assert sorted(catalogue.flares[FIELDS].rows(), key=str) == sorted(truth(sun), key=str)
    assert catalogue.flares["latitude"].count() > 0
    assert catalogue.coverage.rows() == [(START, END, 0.0)]
    replay.requests.clear()
    assert fetch(store, replay)[0].changed == 0 and replay.requests == []


@pytest.mark.parametrize("service", ["HEK", "NCEI"])
def test_a_source_that_is_down_loses_nothing_and_catches_up(store, replay, tmp_path, service):
    whole = fetch(Store(str(tmp_path / "whole")), replay)[1]
    replay.down = {service.lower()}
    result, catalogue = fetch(store, replay)
    assert list(result.failures) == [service] and catalogue.coverage.equals(whole.coverage)
    assert catalogue.flares["flux"].max() == whole.flares["flux"].max()
    assert OUTCOMES.read(store)[service].failing and "503" in OUTCOMES.read(store)[service].message
    replay.down = set()
    assert fetch(store, replay)[1].flares.equals(whole.flares)
    assert not OUTCOMES.read(store)[service].failing


def test_with_every_source_down_nothing_is_covered(store, replay):
    replay.down = {"hek", "ncei"}
    result, catalogue = fetch(store, replay)
    assert set(result.failures) == {"HEK", "NCEI"} and catalogue.coverage.is_empty()


@pytest.mark.parametrize(("body", "failures"), [(None, []), ("<html>Sorry</html>", ["NCEI"])])
def test_an_absent_or_broken_report_is_a_hole(store, replay, monkeypatch, body, failures):
    rewrite(replay, monkeypatch, "20240201events", lambda _: body)
    replay.down = {"hek"}
    result, catalogue = fetch(store, replay)
    assert list(result.failures) == ["HEK", *failures]
    assert catalogue.coverage["end"].to_list() == [as_utc("2024-02-01"), END]


def test_an_archive_without_any_report_is_a_failure(store, replay, monkeypatch):
    rewrite(replay, monkeypatch, "events.txt", lambda _: None)
    replay.down = {"hek"}
    assert "FLAREPIPE_NCEI_URL" in fetch(store, replay, as_utc("2024-01-10"))[0].failures["NCEI"]


def test_an_archive_that_moved_is_told_from_one_with_a_gap(store, replay, monkeypatch):
    replay.down = {"hek"}
    fetch(store, replay)
    with monkeypatch.context() as moved:
        rewrite(replay, moved, "events.txt", lambda _: None)
        failures = fetch(store, replay, as_utc("2024-01-10"))[0].failures
    assert "FLAREPIPE_NCEI_URL" in failures["NCEI"]
    for day in each_day(as_utc("2024-01-10"), START):
        rewrite(replay, monkeypatch, f"{day:%Y%m%d}events", lambda _: None)
    assert "NCEI" not in fetch(store, replay, as_utc("2024-01-10"))[0].failures


def test_bad_hek_rows_lose_no_others(store, replay, monkeypatch):
    def spoil(body):
        reply = json.loads(body)
        first = reply["result"][0]
        reply["result"] += [
            first | {"event_starttime": None, "event_peaktime": "soon", "hgs_y": 400},
            first | {"fl_goescls": "", "ar_noaanum": [1, 2], "event_coordsys": "?"},
            {"frm_name": first["frm_name"], "hgs_x": {"a": 1}},
        ]
        return json.dumps(reply)

    replay.down = {"ncei"}
    clean = fetch(Store(store.home + "-clean"), replay)[1]
    rewrite(replay, monkeypatch, "hek", spoil)
    result, catalogue = fetch(store, replay)
    assert result.rejected["HEK"] == 12 and catalogue.flares.equals(clean.flares)


def test_endless_paging_ends(store, replay, monkeypatch):
    rewrite(replay, monkeypatch, "hek", lambda _: '{"result": [], "overmax": true}')
    assert "pages" in fetch(store, replay, END - timedelta(days=1))[0].failures["HEK"]


def test_an_empty_reply_erases_nothing(store, replay, set_clock, sun):
    set_clock(END)
    replay.down = {"ncei", "swpc"}
    before = fetch(store, replay)[1]
    replay.sun = replace(sun, flares=sun.flares.clear())
    set_clock(END + timedelta(hours=1))
    after = fetch(store, replay)[1]
    assert before.flares.height and after.flares.equals(before.flares)
    assert after.coverage.equals(before.coverage)


def test_live_runs_cover_the_present_and_follow_revisions(store, replay, set_clock, sun):
    now = END - timedelta(hours=9)
    set_clock(now)
    catalogue = fetch(store, replay)[1]
    assert catalogue.coverage.rows() == [(START, now, 0.0)]

    withdrawn, revised = catalogue.flares["start"][-1], catalogue.flares["start"][-2]
    revision = sun.flares.filter(pl.col("start") != withdrawn).with_columns(
        goes_class=pl.when(start=revised).then(pl.lit("X9.9")).otherwise("goes_class")
    )
    replay.sun = replace(sun, flares=revision)
    set_clock(END + timedelta(days=4))
    flares = fetch(store, replay)[1].flares
    assert withdrawn not in flares["start"]
    assert flares.filter(start=revised)[["goes_class", "source"]].rows() == [
        ("X9.9", "swpc-report")
    ]


def test_real_regions_survive_their_loss_from_hek(store, archive):
    sun = archived_sun(archive)
    start, end = as_utc("2014-10-01"), as_utc("2014-11-01")
    with Replay(sun, blank_hek_regions=True) as replay:
        flares = fetch(store, replay, start, end)[1].flares
    major = sun.flares.drop_nulls("noaa_ar").filter(
        pl.col("start").is_between(start, end), pl.col("goes_class").str.contains("[MX]")
    )
    assert major.height > 30 and major.join(flares, ["peak", "noaa_ar"], "anti").is_empty()
