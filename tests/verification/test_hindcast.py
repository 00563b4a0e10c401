from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flarepipe.errors import InputError
from flarepipe.forecast.issue import compute_forecast
from flarepipe.forecast.schema import SCHEMA
from flarepipe.model.registry import bundled_card, serving_card
from flarepipe.sharp.records import write_records
from flarepipe.verification.hindcast import backtest
from flarepipe.verification.report import score_forecasts
from flarepipe.verification.sample import BASELINES
from tests.making import SUN_ENDS, T0, TRAINED_UNTIL, add_flares, hours, patch, trained_store

DAY = timedelta(days=1)


def test_a_backtest_gives_the_numbers_of_single_forecasts(tmp_path):
    store = trained_store(tmp_path)
    card = serving_card(store, "modern")
    together = backtest(store, card, TRAINED_UNTIL, SUN_ENDS, every=2.5 * DAY)
    singly = [compute_forecast(store, card, t) for t in together["issue_time"].unique().sort()]
    assert len(singly) == 10
    assert_frame_equal(together.select(SCHEMA.names()), pl.concat(singly), rel_tol=1e-5)


def test_every_method_is_scored_on_the_same_rows(tmp_path):
    store = trained_store(tmp_path)
    forecasts = backtest(
        store, serving_card(store, "modern"), TRAINED_UNTIL, SUN_ENDS, every=DAY / 4
    )
    found = {
        entry["method"]: entry
        for entry in score_forecasts(forecasts)
        if (entry["scope"], entry["horizon_hours"], entry["class"]) == ("region", 24, "C")
    }
    assert {"flarepipe", *BASELINES} <= found.keys()
    assert len({(entry["rows"], entry["events"]) for entry in found.values()}) == 1
    assert found["flarepipe"]["bss"]["value"] > 0.1 > 0 >= found["climatology"]["bss"]["value"]


def test_outcomes_and_persistence(store):
    write_records(store, "nrt", pl.concat([patch(1, -40, 10, numbers=[]), patch(1, 11, 60)]))
    add_flares(
        store, [(-3, "C1.0", 13601), (-1, "X1.0", 13601), (5, "M1.0", 13600)], covered=(-99, 24)
    )
    rows = backtest(store, bundled_card(), T0, hours(48), every=DAY).filter(horizon_hours=24)
    known = rows.filter((pl.col("harpnum") == 1) | (pl.col("scope") == "full_disk"))
    assert known.select(
        "observed_m", "observed_x", "persistence_p_c", "persistence_p_x"
    ).rows() == [
        (1, 0, 1, 0),  # the flare within two hours of the issue is neither past nor outcome
        (1, 0, 0, 0),  # the patch flared under a number that it gained later
        (None, None, 1, 1),
        (None, None, 1, 0),
    ]


def test_periods_that_cannot_be_tested_are_refused(store):
    card = bundled_card()
    for start in card.train_end - DAY, card.train_start - 2 * DAY:
        with pytest.raises(InputError, match=r"was trained on.*--until [\d-]+` .*--model ID"):
            backtest(store, card, start, start + 3 * DAY, every=DAY)
    with pytest.raises(InputError, match="limit is 200,000"):
        backtest(store, card, T0, T0 + 9000 * DAY, every=DAY / 24)
