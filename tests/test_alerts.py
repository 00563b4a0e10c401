from datetime import timedelta

import polars as pl
import pytest

from flarepipe import times
from flarepipe.alerts import alert_on_levels, input_faults
from flarepipe.errors import SourceError
from flarepipe.forecast.explanation import Cause, Change, Explanation
from flarepipe.forecast.schema import SCHEMA
from flarepipe.frames import conform
from flarepipe.settings import Settings

START = times.as_utc("2024-03-01")
HOUR = timedelta(hours=1)


def forecast(hour, p_m, p_x=0.01, status="ok"):
    time = START + hour * HOUR
    common = {
        "issue_time": time,
        "valid_start": time,
        "valid_end": time + 24 * HOUR,
        "horizon_hours": 24,
        "status": status,
        "model_id": "m",
        "mode": "live",
        "synthetic": False,
    }
    region = {"scope": "region", "latitude": -12.0, "longitude": 20.0, "p_x": 0.001}
    rows = [
        {"scope": "full_disk", "p_m": p_m, "p_x": p_x},
        region | {"harpnum": 1, "noaa_ars": [12191], "p_m": 0.02},
        region | {"harpnum": 2, "noaa_ars": [12192], "p_m": 0.25},
        region | {"harpnum": 3, "noaa_ars": [12193], "p_m": None},
    ]
    return conform(pl.DataFrame([common | row for row in rows]), SCHEMA)


@pytest.fixture
def judge(store):
    """Gives the messages that a forecast causes, an instant after its issue unless told."""

    def messages(issued, hour=None, **settings):
        sent = []
        with times.running_from(issued["issue_time"][0] if hour is None else START + hour * HOUR):
            alert_on_levels(store, Settings(**settings), issued, lambda *m: sent.append(m))
        return sent

    return messages


def subjects(judge, probabilities):
    sent = {hour: judge(forecast(hour, p)) for hour, p in enumerate(probabilities)}
    return {hour: subject for hour, messages in sent.items() for subject, _ in messages}


def test_a_probability_that_hovers_around_its_level_gives_one_alert(judge):
    assert subjects(judge, [0.4, 0.5] + [0.49, 0.51, 0.34] * 3 + [0.34] * 9) == {1: "flare alert"}


def test_the_all_clear_comes_once_well_below_the_level_and_hours_after_it(judge):
    sent = subjects(judge, [0.6, 0.1, 0.6] + [0.1] * 8 + [0.6])
    assert sent == {0: "flare alert", 8: "all clear", 11: "flare alert"}


@pytest.mark.parametrize("unsure", [{"p_m": None}, {"p_m": 0.01, "status": "stale"}])
def test_missing_data_give_no_all_clear(judge, unsure):
    assert judge(forecast(0, 0.6)) and not judge(forecast(12, **unsure))
    assert judge(forecast(13, 0.01))[0][0] == "all clear"


def test_one_message_names_both_classes_the_region_the_cause_and_the_site(judge, monkeypatch):
    parts = {Cause.FLARES: 0.32, Cause.TIME: -0.02}
    change = Change(since=START, before={"m": 0.3}, parts={"m": parts})
    explained = Explanation(regions=[], change=change)
    monkeypatch.setattr("flarepipe.alerts.read_explanation", lambda *_: explained)
    ((_, body),) = judge(forecast(1, 0.6, 0.2), site_url="https://example.org/?page=flares")
    lines = body.splitlines()
    assert lines[0].startswith(
        "60% chance of a flare of class M or above in the 24 hours from 2024-03-01 01:00 UTC"
    )
    assert lines[1] == "Leading region: NOAA 12192 at S12W20, 25%."
    assert lines[2] == f"It was 30% at 2024-03-01 00:00 UTC: {change.text('m')}."
    assert lines[3].startswith("20% chance of a flare of class X")
    assert lines[-1] == "https://example.org/?page=flares"


def test_a_message_that_could_not_be_sent_goes_with_the_next_forecast(store, judge):
    def refuse(*_):
        raise SourceError("down")

    with times.running_from(START), pytest.raises(SourceError):
        alert_on_levels(store, Settings(), forecast(0, 0.6), refuse)
    assert judge(forecast(1, 0.6)) and not judge(forecast(2, 0.6))


def test_late_and_expired_forecasts_change_nothing(judge):
    assert not judge(forecast(0, 0.9), hour=24)
    assert not judge(forecast(30, 0.1)) and not judge(forecast(29, 0.9), hour=31)


def test_a_new_block_or_a_corrected_clock_starts_afresh(judge):
    assert judge(forecast(100, 0.6)) and judge(forecast(0, 0.6))
    assert judge(forecast(1, 0.6), notify_block="slack-webhook/other")


def test_a_rise_during_a_long_fallback_is_a_new_alert(judge):
    blind = {
        hour: judge(forecast(hour, p, status="stale"))
        for hour, p in enumerate([0.7, 0.1, 0.7] + [0.1] * 7 + [0.9, 0.9])
    }
    assert [(hour, sent[0][0]) for hour, sent in blind.items() if sent] == [
        (0, "flare alert"),
        (10, "flare alert"),
    ]


def test_there_is_no_all_clear_while_one_class_is_under_alert(judge):
    assert judge(forecast(0, 0.75, 0.12))
    ((subject, body),) = judge(forecast(12, 0.55, 0.04))
    assert subject == "class X alert ended, class M stands"
    assert "The alert for class M stands: 55%." in body
    assert judge(forecast(24, 0.1))[0][0] == "all clear"


@pytest.mark.parametrize(
    ("status", "lacking"),
    [
        ("no_regions", []),
        ("stale", ["Magnetic data"]),
        ("no_regions+short_flare_history", ["Flare history"]),
        ("stale+no_flare_history", ["Magnetic data", "Flare history"]),
    ],
)
def test_each_lost_input_is_a_fault_of_its_own(status, lacking):
    faults = input_faults(forecast(0, 0.1, status=status))
    assert [name for name, fault in faults.items() if fault] == lacking


def test_an_alert_that_has_run_out_is_not_said_to_stand(judge):
    assert judge(forecast(0, 0.4, 0.2)) and not judge(forecast(9, 0.1, status="stale"))
    ((_, body),) = judge(forecast(10, 0.6, status="stale"))
    assert "stands" not in body
