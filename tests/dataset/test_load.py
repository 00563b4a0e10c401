import pickle
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from flarepipe import CLASSES, load_dataset
from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.errors import InputError
from flarepipe.sharp.records import write_records
from tests.making import T0, add_flares, patch


@pytest.fixture
def data(store):
    patches = [
        patch(1, -200, -100, numbers=[13590]),
        patch(2, -60, 60, numbers=[13600]),  # on both sides of T0
        patch(3, 70, 100, numbers=[13600, 13601]),  # the same region, in another HARP
        patch(4, 20, 200, numbers=[13605], size=2),
        patch(5, 20, 50, numbers=[13606], longitude=75.0),
    ]
    write_records(store, "definitive", pl.concat(patches))
    add_flares(store, [(40, "M1.0", 13605)], covered=(-240, 168))
    build_dataset(store, DatasetSpec())
    return load_dataset()


def harps(data):
    return set(data.rows["harpnum"])


def test_arrays_hold_the_labelled_windows_within_70_degrees(data):
    values, labels = data.to_numpy()
    labelled = data.rows.drop_nulls("label_12h")
    assert harps(data) == {1, 2, 3, 4}
    assert values.shape == (labelled.height, 17, 60) != data.values.shape
    assert [CLASSES[index] for index in labels] == labelled["label_12h"].to_list()
    flux = values[:, data.parameters.index("USFLUX"), -1]
    np.testing.assert_array_equal(flux > 1.01 * flux.min(), labelled["harpnum"] == 4)
    window, label = data.to_torch(horizon_hours=24)[0]
    assert (window.shape, CLASSES[label]) == ((17, 60), "Q")


def test_a_split_by_time_shares_no_region_and_no_prediction_window(data):
    earlier, later = data.split_by_time(T0)
    assert (harps(earlier), harps(later)) == ({1, 2}, {4})
    assert earlier.rows["obs_end"].max() == T0 - timedelta(hours=24)


@pytest.mark.parametrize("seed", range(4))
def test_a_split_by_region_keeps_linked_harps_together(data, seed):
    train, test = data.split_by_region(seed=seed)
    assert len(train) + len(test) == len(data)
    assert harps(test) in ({1}, {2, 3}, {4})


def test_masks_dates_and_shares_as_researchers_write_them(data):
    assert data.rows["label_12h"].has_nulls()
    quiet = data.rows["label_12h"] == "Q"
    assert len(data.select(quiet)) == len(data.select(quiet.to_numpy())) == quiet.sum()
    assert harps(data.split_by_time(T0.date())[1]) == {4}
    with pytest.raises(InputError, match="between 0 and 1"):
        data.split_by_region(test_share=20)


def test_a_dataset_can_be_renamed_and_sent_to_another_process(store, data):
    Path(store.dataset("default").location()).rename(store.dataset("frozen").location())
    again = pickle.loads(pickle.dumps(load_dataset("frozen")))
    assert again.sheet.name == "frozen" and again.flare_history().equals(data.flare_history())
