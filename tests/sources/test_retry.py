import time
from urllib.request import urlopen

import pytest

from flarepipe.errors import SourceError
from flarepipe.redact import redact
from flarepipe.replay import Faults
from flarepipe.sources.retry import call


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
