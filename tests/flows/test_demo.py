from pathlib import Path

import pytest

from flarepipe.forecast.archive import read_forecasts
from flarepipe.model.registry import list_cards
from flarepipe.store import Store
from tests.processes import flarepipe


@pytest.mark.usefixtures("prefect")
@pytest.mark.parametrize("runs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_demo_goes_from_fetch_to_forecast_in_a_store_of_its_own(store, runs):
    for _ in range(runs):
        result = flarepipe("demo", "--start", "2024-01-01", "--end", "2024-03-11")
        assert result.returncode == 0, result.stderr
        assert "SYNTHETIC" in result.stdout and "Full disk" in result.stdout
    assert not Path(store.home).exists()

    own = Store("flarepipe-demo/synthetic-2024-01-01-2024-03-11")
    (card,) = list_cards(own)
    disk = read_forecasts(own).filter(scope="full_disk", horizon_hours=24)
    assert disk.select("status", "mode", "model_id", "synthetic").rows() == 3 * [
        ("ok", "hindcast", card.id, True)
    ]
    assert card.train_end <= disk["issue_time"].min()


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
