from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest
import torch

from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.sheet import read_sheet
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.errors import InputError, NotEnoughDataError
from flarepipe.inputs.examples import load_examples
from flarepipe.model import registry
from flarepipe.settings import Settings
from flarepipe.sharp.records import write_records
from flarepipe.store import Folder, Store
from flarepipe.training import parts
from flarepipe.training.region_part import read_checkpoint, write_checkpoint
from flarepipe.training.train import train
from tests.making import (
    TRAINED_UNTIL,
    add_flares,
    fill,
    long_sun,
    patch,
    quick_train,
    trained_store,
)


def weights(store):
    return registry.read_weights(
        store, registry.serving_card(store, "modern"), registry.WEIGHTS, bytes
    )


def test_the_held_back_months_share_no_region_or_hour_with_the_trial(tmp_path):
    store = trained_store(tmp_path)
    examples = load_examples(store, read_sheet(store, "default"), TRAINED_UNTIL)
    earlier, later = examples.earlier.rows, examples.held_back.rows
    assert not set(earlier["harpnum"]) & set(later["harpnum"])
    assert earlier["obs_end"].max() + timedelta(hours=26) <= later["obs_end"].min()
    assert examples.end == TRAINED_UNTIL


def test_a_very_large_dataset_is_thinned_evenly(tmp_path, monkeypatch):
    store = trained_store(tmp_path)
    sheet = read_sheet(store, "default")
    whole = load_examples(store, sheet, TRAINED_UNTIL).labelled
    monkeypatch.setattr("flarepipe.inputs.examples._MOST_WINDOWS", sheet.windows // 2 - 1)
    thinned = load_examples(store, sheet, TRAINED_UNTIL).labelled
    every_third_hour = (whole.rows["obs_end"].dt.hour() % 3 == 0).arg_true().to_numpy()
    assert (thinned.windows == whole.take(every_third_hour).windows).all()


def test_neither_later_data_nor_a_kill_changes_the_weights(tmp_path, monkeypatch):
    expected = weights(trained_store(tmp_path))
    store = fill(Store(str(tmp_path / "short"), synthetic=True), long_sun(), TRAINED_UNTIL)
    build_dataset(store, DatasetSpec())
    write, checkpoints = Folder.write_bytes, []

    def write_then_die(folder, name, data):
        write(folder, name, data)
        if folder.key == "state/training":
            checkpoints.append(name)
            if len(checkpoints) == 2:
                raise KeyboardInterrupt

    monkeypatch.setattr(Folder, "write_bytes", write_then_die)
    with pytest.raises(KeyboardInterrupt):
        quick_train(store, until=TRAINED_UNTIL, promote=True)
    card = quick_train(store, until=TRAINED_UNTIL, promote=True).card
    assert len(checkpoints) == len(card.train_loss) + card.epochs  # no epoch ran twice
    assert weights(store) == expected
    assert not store.state("training").files()


def test_training_again_on_the_same_data_does_not_undo_a_rollback(tmp_path):
    store = trained_store(tmp_path)
    registry.roll_back(store, "modern")
    result = quick_train(store, until=TRAINED_UNTIL)
    assert registry.list_cards(store) == [result.card]
    assert registry.serving_card(store, "modern") == registry.bundled_card()


def test_the_id_changes_with_all_that_training_reads_and_nothing_else(tmp_path, monkeypatch):
    store = trained_store(tmp_path)

    def model_id():
        return train(
            store, Settings(), until=TRAINED_UNTIL, family="logistic", promote=True
        ).card.id

    ids = [model_id()]
    add_flares(store, [(48, "X1.0", 0)], covered=(24, 72), name="later")
    write_records(store, "nrt", patch(1, 24, 48))
    assert model_id() == ids[0]
    add_flares(store, [(-500, "X1.0", 0, "N10W89")], covered=(-501, -499))
    ids.append(model_id())
    write_records(store, "nrt", patch(1, -600, -570))
    ids.append(model_id())
    (tmp_path / "changed.py").write_text("rule = 2")
    monkeypatch.setattr(parts, "_PACKAGE", tmp_path)
    assert len({*ids, model_id()}) == 4


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:-40] + bytes(8) + data[-32:]],
)
def test_a_damaged_checkpoint_reads_as_absent(store, damage):
    write_checkpoint(store, "a", {"weight": torch.ones(64)})
    assert read_checkpoint(store, "a")["weight"].sum() == 64
    folder = store.state("training")
    folder.write_bytes("a.safetensors", damage(folder.read("a.safetensors", bytes)))
    assert read_checkpoint(store, "a") is None


def test_a_lead_time_that_no_forecast_has_is_refused(store):
    write_records(store, "definitive", patch(1, 0, 24))
    build_dataset(store, DatasetSpec(lead_hours=6))
    with pytest.raises(InputError, match="lead time of 6 hours"):
        train(store, Settings())


def test_refusals_name_their_cause(tmp_path, monkeypatch):
    store = trained_store(tmp_path)
    with pytest.raises(InputError, match="on the modern flux scale"):
        train(store, Settings(flux_scale="as-reported"))
    with pytest.raises(NotEnoughDataError, match="no windows from before"):
        train(store, Settings(), until=long_sun().start)
    with pytest.raises(NotEnoughDataError, match="too few to train"):
        train(store, Settings(), until=long_sun().start + timedelta(days=2))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="demands a GPU"):
        train(store, Settings(), require_gpu=True)


def test_a_list_of_m_and_x_flares_cannot_train_a_forecast_of_c_flares(store):
    strong = long_sun().flares.filter(pl.col("goes_class").str.contains("[MX]"))
    build_dataset(fill(store, replace(long_sun(), flares=strong)), DatasetSpec(stride_hours=12))
    with pytest.raises(NotEnoughDataError, match="reaches class C"):
        train(store, Settings())


@pytest.mark.slow
def test_the_papers_configuration_trains_and_forecasts(tmp_path):
    from flarepipe.forecast.issue import issue_forecast

    store = trained_store(tmp_path)
    build_dataset(store, DatasetSpec(stride_hours=24))
    card = train(store, Settings(), until=TRAINED_UNTIL, family="paper", promote=True).card
    assert card.configuration["network"]["encoder"]["lstm_units"] == 128
    assert not card.scaling.signed_log
    assert 0 < issue_forecast(store, Settings(), TRAINED_UNTIL)["p_m"][0] < 1
