from pathlib import Path

import pytest

from flarepipe.flows.demo import run_demo
from flarepipe.forecast.archive import read_forecasts
from flarepipe.model.registry import list_cards
from flarepipe.replay.plans import plan_demo
from flarepipe.store import Store
from flarepipe.times import as_utc
from flarepipe.verification import read_verified
from tests.processes import flarepipe


@pytest.mark.usefixtures("prefect")
def test_the_demo_goes_from_fetch_to_page_in_a_store_of_its_own(store):
    issued = run_demo(plan_demo(None, as_utc("2024-01-01"), as_utc("2024-03-01")))
    assert not Path(store.home).exists()
    own = Store("flarepipe-demo/synthetic-2024-01-01-2024-03-01")
    assert (issued.problems, issued.page) == ([], own.site.location("index.html"))

    (card,) = list_cards(own)
    disk = read_forecasts(own).filter(scope="full_disk", horizon_hours=24)
    rows = disk.select("status", "mode", "model_id", "synthetic").rows()
    assert rows == [("ok", "hindcast", card.id, True)] * 3
    assert card.train_end <= disk["issue_time"].min()
    assert not read_verified(own).is_empty()


@pytest.mark.slow
@pytest.mark.usefixtures("prefect")
def test_the_short_flare_history_of_a_short_demo_is_only_a_warning():
    result = flarepipe("demo", "--start", "2024-01-01", "--end", "2024-01-08")
    assert result.returncode == 0, result.stderr
    assert "short_flare_history" in result.stdout
    assert "Warning: The full-disk forecast" in result.stderr


@pytest.mark.slow
@pytest.mark.usefixtures("prefect")
def test_the_demo_command_can_be_run_twice():
    first, second = flarepipe("demo"), flarepipe("demo")
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert "SYNTHETIC" in first.stdout and "Full disk" in first.stdout
    assert first.stdout == second.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo", "--archive", "."], "is no archive"),
        (["demo", "--start", "2011-01-01", "--end", "2024-01-01"], "at most 1500 days"),
        (["run"], "No Prefect server answers at http://127.0.0.1:0/api"),
    ],
)
def test_a_mistake_ends_in_one_message(arguments, message, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", "http://127.0.0.1:0/api")
    result = flarepipe(*arguments)
    assert result.returncode == 1
    assert message in result.stderr and len(result.stderr.splitlines()) == 1
