"""The paper's 25 parameters, from the replay to a trained model that may not serve."""

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from flarepipe.cli import app
from flarepipe.dataset.load import load_dataset
from flarepipe.errors import FlarepipeError
from flarepipe.model import registry
from flarepipe.parameters import ALL_PARAMETERS, LORENTZ_PARAMETERS
from flarepipe.store import Store

REFUSAL = "cgem.lorentz, which has no near-real-time version"


def run(command):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_a_model_of_25_parameters_trains_and_is_kept_out_of_service(
    replay, sun, tmp_path, monkeypatch
):
    monkeypatch.setenv("FLAREPIPE_STRIDE_HOURS", "12")
    run("fetch --start 2024-01-01 --end 2024-01-19 --lorentz")
    run("dataset --parameters all")
    dataset = load_dataset()
    assert dataset.parameters == ALL_PARAMETERS
    assert dataset.values.shape[1:] == (25, 60)

    whole = dataset.select((dataset.rows["n_records"] >= 55).to_numpy())
    harpnum, end = whole.rows.select("harpnum", "obs_end").row(0)
    served = sun.records.filter(pl.col("time") <= end, harpnum=harpnum).tail(60)
    for name in LORENTZ_PARAMETERS:
        series = whole.values[0, ALL_PARAMETERS.index(name)]
        assert np.isclose(served[name].to_numpy()[:, None], series, rtol=1e-4).any(1).sum() >= 55

    assert REFUSAL in run("train")
    store = Store(str(tmp_path / "store"))
    (card,) = registry.list_cards(store)
    assert card.spec.parameters == ALL_PARAMETERS
    assert np.isfinite(card.train_loss).all()
    for command in f"models promote {card.id}", "train --promote":
        with pytest.raises(FlarepipeError, match=REFUSAL):
            run(command)
    assert registry.serving_card(store, "modern").id == registry.bundled_card().id
