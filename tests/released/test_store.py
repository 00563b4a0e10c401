"""A store that release e4c91b7 wrote from the synthetic Sun opens whole. Never write it anew."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flarepipe import load_dataset, times
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.forecast.archive import latest_forecast
from flarepipe.forecast.issue import compute_forecast
from flarepipe.health import check_health
from flarepipe.model.registry import serving_card
from flarepipe.site import publish
from flarepipe.store import Store
from flarepipe.verification import read_verified, verify
from tests.issuing import fetch_and_issue

RELEASED = Path(__file__).with_name("format-1")
LAST_ISSUE = times.as_utc("2024-01-21")


@pytest.fixture
def old(tmp_path, set_clock):
    set_clock(LAST_ISSUE)
    return Store(str(shutil.copytree(RELEASED, tmp_path / "store")))


def test_its_model_gives_the_probabilities_that_it_gave(old):
    stored = latest_forecast(old)
    again = compute_forecast(old, serving_card(old, "modern"), LAST_ISSUE)
    assert stored["p_m"].count() > 6
    assert_frame_equal(again, stored, rel_tol=1e-4)


def test_its_flares_dataset_and_outcomes_open(old, replay):
    flares = pl.read_parquet(RELEASED / "flares" / "*.parquet")
    assert load_catalogue(old, "modern").flares["peak"].equals(flares["peak"])
    windows = pl.read_parquet(RELEASED / "datasets" / "default" / "*.parquet")
    assert len(load_dataset(home=old, where=pl.lit(True))) == windows.height > 0
    outcomes = pl.read_parquet(RELEASED / "verification" / "*.parquet")
    verify(old, replay.settings())
    assert_frame_equal(read_verified(old).select(outcomes.columns), outcomes)
    assert read_verified(old)["without_swpc_p_m"].to_list() == outcomes["p_m"].to_list()
    assert "<h1" in Path(publish(old, replay.settings())).read_text("utf-8")


def test_old_and_new_files_are_read_through_one_glob(old, replay, set_clock):
    for days in 1, 12:  # the second is in the next month
        set_clock(LAST_ISSUE + timedelta(days=days))
        fetch_and_issue(old, replay)
        verify(old, replay.settings())
    publish(old, replay.settings())
    for folder in "forecasts", "verification", "flares", "swpc_regions", "sharp/nrt":
        before, after = (
            pl.read_parquet(f"{home}/{folder}/*.parquet") for home in (RELEASED, old.home)
        )
        assert after.schema.items() >= before.schema.items()
        assert after.height > before.height
    assert pl.read_parquet(f"{old.home}/forecasts/*.parquet")["issue_time"].n_unique() == 4
    assert json.loads(Path(old.home, "store.json").read_text()) == {"format": 2, "synthetic": True}
    health = check_health(old, replay.settings())
    assert not [text for text in health.problems + health.warnings if old.home in text]
