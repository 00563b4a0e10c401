import polars as pl

from flarepipe.forecast.issue import compute_forecast
from flarepipe.inputs import features
from flarepipe.model.registry import serving_card
from flarepipe.settings import Settings
from flarepipe.training.train import train
from tests.making import TRAINED_UNTIL, trained_store


def test_a_new_feature_reaches_new_models_and_leaves_stored_ones_alone(tmp_path, monkeypatch):
    store = trained_store(tmp_path)
    old = serving_card(store, "modern")
    before = compute_forecast(store, old, TRAINED_UNTIL)
    history = features.region_history

    def with_one_more(rows, *others):
        return history(rows, *others).with_columns(
            numbers=rows["noaa_ars"].list.len().cast(pl.Float32)
        )

    monkeypatch.setattr(features, "region_history", with_one_more)
    new = train(
        store, Settings(), until=TRAINED_UNTIL, family="logistic_history", promote=True
    ).card
    assert new.region_features == [*old.region_features, "numbers"]
    assert compute_forecast(store, new, TRAINED_UNTIL)["p_m"][0] > 0
    assert compute_forecast(store, old, TRAINED_UNTIL).equals(before)
