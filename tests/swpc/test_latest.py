import json
from datetime import timedelta

import pytest

from flarepipe.errors import SourceError
from flarepipe.swpc.latest import LATEST_FLARE, LatestFlare, fetch_latest_flare
from flarepipe.times import as_utc

MINUTE = timedelta(minutes=1)


def test_a_flare_unfolds(store, replay, set_clock, sun):
    flare = sun.flares.row(0, named=True)
    replay.sun = sun.with_silent_lists(flare["peak"] + MINUTE, sun.end)
    assert LATEST_FLARE.read(store) is None

    def seen(now):
        set_clock(now)
        latest = fetch_latest_flare(store, replay.settings())
        assert latest == LATEST_FLARE.read(store)
        return latest and (latest.in_progress, latest.goes_class)

    assert seen(flare["start"] - MINUTE) is None
    assert seen(flare["peak"]) == (True, None)
    assert seen(flare["peak"] + 4 * MINUTE) == (True, flare["goes_class"])
    assert seen(flare["end"] + 4 * MINUTE) == (False, flare["goes_class"])
    assert len(replay.requests) == 4


def test_the_recorded_replies_and_spoiled_ones(store, replay, set_clock, archive, monkeypatch):
    def fetch(name, now, **changes):
        (row,) = json.loads((archive / f"replies/swpc/xray-flares-latest_{name}.json").read_text())
        monkeypatch.setattr(replay, "answer", lambda *_: json.dumps([row | changes]))
        set_clock(as_utc(now))
        return fetch_latest_flare(store, replay.settings())

    ended = fetch("2026-08-06_ended", "2026-08-06T03:50")
    assert (ended.in_progress, ended.goes_class, ended.flux) == (False, "B4.6", 4.6e-7)
    name, now = "2026-10-30_in-progress", "2026-10-30T13:22"
    start, measured = as_utc("2026-10-30T13:08"), as_utc("2026-10-30T13:19")
    assert fetch(name, now, current_class="<b>").current_class is None
    rising = fetch(name, now)
    assert rising == LatestFlare(start, None, None, None, "B5.8", None, measured)
    with pytest.raises(SourceError, match="last updated"):
        fetch(name, "2026-10-30T18:00")
    with pytest.raises(SourceError, match="impossible"):
        fetch(name, now, max_time="2026-10-30T12:00:00Z", max_class="X9.0")
    assert LATEST_FLARE.read(store) == rising
