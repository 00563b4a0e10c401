import time
from urllib.request import urlopen

import pytest

from flarepipe.errors import SourceError, redact
from flarepipe.replay import Faults
from flarepipe.sources import hek, noaa
from flarepipe.sources.jsoc import Jsoc
from flarepipe.sources.retry import call
from flarepipe.times import as_utc


def read(url):
    return lambda: urlopen(url).read()


def test_waits_double_until_the_attempts_are_used_up(replay, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    replay.down = {"swpc"}
    settings = replay.settings(request_attempts=4, backoff_seconds=2)
    with pytest.raises(SourceError, match=r"^SWPC gave no usable reply in 4 attempts: HTTP 503$"):
        call(settings, "SWPC", read(settings.swpc_url))
    assert waits == [2, 4, 8]


def test_silence_and_a_cut_off_body_are_asked_again(replay):
    replay.faults = Faults(script=["silence", "cut-off"])
    settings = replay.settings(request_timeout_seconds=1)
    body = call(settings, "SWPC", read(settings.swpc_url + "json/edited_events.json"))
    assert body.endswith(b"}]")


def test_a_missing_page_is_not_asked_again(replay):
    settings = replay.settings()
    with pytest.raises(SourceError, match="1 attempt: HTTP 404"):
        call(settings, "SWPC", read(settings.swpc_url + "absent"))
    assert len(replay.requests) == 1


def test_the_message_holds_no_credential(replay):
    def fail():
        raise OSError("cannot open https://ann:hunter2@example.org/her?token=hunter2 today")

    with pytest.raises(SourceError, match=r"cannot open https://example\.org/her today$"):
        call(replay.settings(), "HEK", fail)


def test_a_password_reported_as_a_port_is_removed():
    assert "hunter2" not in redact("nonnumeric port: 'hunter2@example.org'")


@pytest.mark.parametrize("asked", ["7", "Thu, 01 Feb 2024 12:00:07 GMT"])
def test_retry_after_is_waited_for(replay, set_clock, monkeypatch, asked):
    waits = []
    set_clock(as_utc("2024-02-01T12:00"))
    monkeypatch.setattr(time, "sleep", waits.append)
    replay.faults, replay.retry_after = Faults(script=["too-many"]), asked
    assert noaa.fetch_product(replay.settings(), "edited_events", "type").rows
    assert waits == [7]


def test_a_service_that_asks_for_a_long_wait_is_left_alone(replay):
    replay.faults, replay.retry_after = Faults(script=["too-many"]), "900"
    for words in "HTTP 429, and it asks for a wait of 900 s", "no requests for another":
        with pytest.raises(SourceError, match=words):
            noaa.fetch_archived(replay.settings(), replay.sun.start, "events.txt", str)
    assert len(replay.requests) == 1


@pytest.mark.parametrize(
    "ask",
    [
        lambda settings, sun: noaa.fetch_product(settings, "edited_events", "type"),
        lambda settings, sun: hek.search_flares(settings, "SWPC", sun.start, sun.end),
        lambda settings, sun: Jsoc(settings, "hmi.sharp_cea_720s", []).check_series(),
        lambda settings, sun: Jsoc(settings, "hmi.sharp_cea_720s", []).keywords(sun.start, 1),
    ],
)
def test_deeply_nested_json_is_a_failure_of_the_service(replay, sun, ask):
    replay.faults = Faults(script=["nested"])
    with pytest.raises(SourceError, match="nested too deeply"):
        ask(replay.settings(request_attempts=1), sun)


def test_a_deeply_nested_value_spoils_only_itself(replay):
    replay.answer = lambda *_: '[{"type": "XRA", "region": ' + "[" * 500 + "]" * 500 + "}]"
    (row,) = noaa.fetch_product(replay.settings(), "edited_events", "type").rows
    assert row == {"type": "XRA", "region": "[[[[[[[...]]]]]]]"}
