import gzip
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.dataset.labels import outcome
from flarepipe.flares import automatic, days
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.fetch import fetch_flares
from flarepipe.flares.merge import merge
from flarepipe.flares.refresh import refresh_catalogue
from flarepipe.flares.rows import Rank, Row
from flarepipe.flares.schema import AUTOMATIC_SOURCE, PROVISIONAL
from flarepipe.replay import noaa
from flarepipe.replay.sun import FLARE_SCHEMA
from flarepipe.sources.outcomes import OUTCOMES
from flarepipe.times import as_utc

PEAK, MINUTE, HOUR = as_utc("2024-01-20T12:00"), timedelta(minutes=1), timedelta(hours=1)


def flare(peak, goes_class, minutes=10):
    return peak - 10 * MINUTE, peak, peak + minutes * MINUTE, goes_class, 13510, 10, 10, "G16"


@pytest.fixture
def fetch(store, replay, set_clock, sun, monkeypatch):
    """Fetches SWPC's live products from a Sun whose X flare at PEAK takes an hour to end."""
    flares = [flare(PEAK - hours * HOUR, "C2.0") for hours in range(40, 0, -4)]
    flares = pl.DataFrame([*flares, flare(PEAK, "X2.0", 60)], FLARE_SCHEMA, orient="row")
    replay.sun = replace(sun, flares=flares)
    monkeypatch.setattr(days, "due_days", lambda *_: [])

    def run(now, hours=48):
        set_clock(now)
        fetch_flares(store, replay.settings(request_attempts=1), now - hours * HOUR, now)
        return load_catalogue(store, "modern")

    return run


def x_flares(catalogue):
    return catalogue.flares.filter(goes_class="X2.0")["source", "noaa_ar"].rows()


def had_x_flare(catalogue, region):
    """In the six hours to just after PEAK: 1, 0 or NaN. Without a region, anywhere."""
    rows = region and pl.DataFrame({"harpnum": [1], "noaa_ars": [[region]]})
    start = np.array([int((PEAK + 10 * MINUTE - 6 * HOUR).timestamp())])
    return outcome(rows, catalogue, "nrt", start, [6]).exceeded[0, 0, 2]


def test_a_flare_is_there_before_its_end_and_once_after_it(fetch):
    assert x_flares(fetch(PEAK)) == []
    early = fetch(PEAK + 15 * MINUTE)
    assert x_flares(early) == [(AUTOMATIC_SOURCE, None)]
    assert early.coverage["end"][-1] == PEAK + 15 * MINUTE
    assert early.months["attributed_share"].to_list() == [1]
    assert had_x_flare(early, None) == 1 and np.isnan(had_x_flare(early, 13510))

    edited = fetch(PEAK + 2 * HOUR)
    assert x_flares(edited) == [("swpc-live", 13510)] and edited.flares.height == 11
    assert (had_x_flare(edited, 13510), had_x_flare(edited, 13511)) == (1, 0)


@pytest.mark.parametrize(("goes_class", "stays", "gone"), [("C5.0", 3, 8), ("X2.0", 47, 50)])
def test_an_entry_that_the_editors_never_list_goes(
    fetch, replay, monkeypatch, goes_class, stays, gone
):
    """A large one waits longer, since their list may only be late."""
    served, flares = noaa.edited_events, replay.sun.flares
    replay.sun = replace(
        replay.sun, flares=flares.with_columns(pl.col("goes_class").replace("X2.0", goes_class))
    )
    without = pl.col("peak") != PEAK
    monkeypatch.setattr(noaa, "edited_events", lambda f, now: served(f.filter(without), now))
    found = [
        fetch(PEAK + hours * HOUR, 96).flares.filter(peak=PEAK)["source"].to_list()
        for hours in (stays, gone)
    ]
    assert found == [[AUTOMATIC_SOURCE], []]


def test_a_lost_source_file_does_not_make_an_entry_final(store, fetch):
    fetch(PEAK + 15 * MINUTE)
    days.folder(store).delete("2024-01.json")
    refresh_catalogue(store)
    assert x_flares(load_catalogue(store, "modern")) == []


def test_a_failing_product_loses_no_flare(store, fetch, replay, monkeypatch):
    fetch(PEAK + 15 * MINUTE)
    answer = replay.answer
    monkeypatch.setattr(replay, "answer", lambda p, q: None if "latest" in p else answer(p, q))
    assert x_flares(fetch(PEAK + 30 * MINUTE)) == [(AUTOMATIC_SOURCE, None)]
    assert OUTCOMES.read(store)[automatic.SERVICE].failing


def test_without_the_edited_list_only_the_last_hours_are_covered(fetch, replay, monkeypatch):
    answer = replay.answer
    monkeypatch.setattr(replay, "answer", lambda p, q: None if "edited" in p else answer(p, q))
    fetch(PEAK - 5 * HOUR)
    catalogue = fetch(PEAK + HOUR)
    recent = catalogue.coverage.filter(pl.col("end") > PEAK - 24 * HOUR)
    assert recent["start", "end"].rows() == [(PEAK - 2 * HOUR, PEAK + HOUR)]
    assert catalogue.flares.height == 11 and catalogue.months["trusted"].all()


def row(rank, start=0, peak=0, flux=1e-5):
    times = PEAK + (start - 15) * MINUTE, PEAK + peak * MINUTE, PEAK + (peak + 9) * MINUTE
    return Row(*times, "M1.0", 18, None, None, None, flux, flux, rank, None)


def merged(*entries):
    listed = [("swpc-live", row(Rank.SWPC_LIVE)), *((AUTOMATIC_SOURCE, e) for e in entries)]
    return merge(listed, PEAK - HOUR, PEAK + HOUR)["source"].to_list()


@given(st.integers(-12, 4), st.integers(-10, 10), st.floats(0.5e-5, 2e-5))
def test_the_editors_may_move_the_times_and_change_the_class(start, peak, flux):
    assert merged(row(Rank.AUTOMATIC, start, peak, flux)) == ["swpc-live"]


def test_the_next_flare_is_not_taken_for_the_listed_one():
    own, following = row(Rank.AUTOMATIC), row(Rank.AUTOMATIC, 18, 8)
    assert merged(own, following) == ["swpc-live", AUTOMATIC_SOURCE]


def test_the_recorded_lists(store, replay, set_clock, archive, monkeypatch):
    folder = archive / "replies/swpc"
    week = (folder / "xray-flares-7-day_2026-07-03.json").read_bytes()
    edited = gzip.decompress((folder / "edited_events_2026-07-01.json.gz").read_bytes())
    replies = {"xray-flares-7-day.json": week, "edited_events.json": edited}
    monkeypatch.setattr(replay, "answer", lambda path, _: replies.get(path.rpartition("/")[2]))
    monkeypatch.setattr(days, "due_days", lambda *_: [])
    monkeypatch.setattr(automatic, "without_decided", list)  # matching alone must do
    set_clock(now := as_utc("2026-07-01T10:20"))
    fetch_flares(store, replay.settings(), now - 96 * HOUR, now)
    flares = load_catalogue(store, "modern").flares
    assert flares.filter(PROVISIONAL)["goes_class"].to_list() == ["M1.3"]
