from pathlib import Path

import pytest

from flarepipe.errors import InputError
from flarepipe.replay.plans import plan_drill
from flarepipe.times import as_utc
from tests.processes import flarepipe


def test_a_drill_runs_each_hour_and_watches_each_big_flare_until_its_forecast_is_due():
    plan = plan_drill(None, None, None)
    runs = plan.runs("M1")
    names = [name for _, name in runs]
    assert (names.count("daily"), names.count("update")) == (2, 46)
    flares = plan.sun.flares.filter(plan.sun.flares["peak"].is_between(plan.start, plan.end))
    peaks = [peak for peak, name in flares.select("peak", "goes_class").rows() if name >= "M"]
    assert peaks
    for peak in peaks:
        minutes = [(time - peak).total_seconds() / 60 for time, name in runs if name == "watch"]
        assert any(15 <= minute <= 20 for minute in minutes)


@pytest.mark.parametrize(("end", "message"), [("2024-03-01", "at most"), ("2023-01-01", "before")])
def test_an_impossible_period_is_refused(end, message):
    with pytest.raises(InputError, match=message):
        plan_drill(None, as_utc("2024-01-01"), as_utc(end))


@pytest.mark.slow
@pytest.mark.parametrize("notify", [False, True])
def test_a_drill_touches_nothing_real_but_the_block_it_is_asked_to(
    store, prefect, notifications, monkeypatch, notify
):
    monkeypatch.setenv("FLAREPIPE_ALERT_P_M", "0.01")
    monkeypatch.setenv("FLAREPIPE_SITE_URL", "https://example.org/real")
    runs = prefect.request("POST", "/flow_runs/count", json={}).json()
    options = ["--start", "2024-03-09", "--end", "2024-03-09T01:00", "--notify"]
    result = flarepipe("drill", *(options if notify else ["--every", "6", "--outage", "7"]))
    assert result.returncode == 0, result.stderr
    assert "MESSAGE flarepipe: flare alert" in result.stdout
    assert "example.org" not in result.stdout and not Path(store.home).exists()
    assert prefect.request("POST", "/flow_runs/count", json={}).json() == runs
    if notify:
        assert notifications and all("DRILL flarepipe" in text for text in notifications)
    else:
        assert notifications == []
        assert "From peak to page" in result.stdout
        assert "degraded forecast" in result.stdout and "recovered" in result.stdout
