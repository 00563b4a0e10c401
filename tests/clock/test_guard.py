from datetime import timedelta
from email.message import Message
from email.utils import format_datetime
from pathlib import Path

import pytest
from typer.testing import CliRunner

from flarepipe.cli import app
from flarepipe.clock import guard_clock
from flarepipe.clock.evidence import CLOCK_LOG
from flarepipe.health import check_health
from flarepipe.settings import load_settings
from flarepipe.sources.clock import ClockError, clock_lead, confirm_clock
from flarepipe.times import as_utc

NOW, DAY = as_utc("2024-02-01T12:00"), timedelta(days=1)
SERVICES = "swpc", "jsoc", "hek", "ncei"


@pytest.fixture(autouse=True)
def present(set_clock):
    set_clock(NOW)


@pytest.mark.parametrize(
    ("lead", "words"),
    [
        (30 * DAY, "30.0 days ahead of"),
        (-2 * DAY, "2.0 days behind"),
        (DAY / 24, "60 minutes ahead of"),
    ],
)
def test_a_wrong_clock_is_refused_and_named_with_nothing_written(store, replay, lead, words):
    replay.date_skew = dict.fromkeys(SERVICES, -lead)
    result = CliRunner().invoke(app, ["fetch", "--start", "2024-01-02", "--end", "2024-01-03"])
    assert isinstance(result.exception, ClockError) and f"{words} JSOC's" in str(result.exception)
    assert len(replay.requests) == 4
    assert f"{words} SWPC's" in check_health(store, replay.settings()).problems[0]
    assert not Path(store.home).exists()


def test_a_clock_a_few_minutes_off_is_confirmed_by_one_request(store, replay):
    replay.date_skew = dict.fromkeys(SERVICES, timedelta(minutes=10))
    guard_clock(store, replay.settings())
    check_health(store, replay.settings())
    assert (CLOCK_LOG.read(store).confirmed_at, len(replay.requests)) == (NOW, 1)


@pytest.mark.parametrize("service", SERVICES)
def test_one_service_with_a_wrong_date_does_not_stop_us(replay, service):
    replay.date_skew = {service: 400 * DAY}
    assert confirm_clock(replay.settings())


def test_without_an_answer_the_run_goes_on_unconfirmed(store):
    guard_clock(store, load_settings(**{f"{name}_url": "http://127.0.0.1:0/" for name in SERVICES}))
    assert CLOCK_LOG.read(store).confirmed_at is None


@pytest.mark.parametrize(
    ("date", "age", "lead"),
    [
        (format_datetime(NOW - DAY), "86400", 0 * DAY),
        (format_datetime(NOW - DAY), "x", DAY),
        ("soon", "1", None),
    ],
)
def test_the_date_of_a_cached_or_garbled_reply(date, age, lead):
    headers = Message()
    headers["Date"], headers["Age"] = date, age
    assert clock_lead(headers) == lead
