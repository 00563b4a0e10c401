from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.dataset.load import load_dataset
from flarepipe.errors import InputError
from flarepipe.swan import arrays
from flarepipe.swan.importing import import_instances

VALUES = np.random.default_rng(0).normal(size=(4, 3, 14)).astype(np.float32)
LABELS = np.array(["X", "m1.5", "C", "FQ"])


def save(folder, **named):
    np.savez_compressed(folder / "a.npz", **{"X": VALUES, "y": LABELS} | named)
    return folder / "a.npz"


def test_values_and_labels_alone_make_a_dataset(store, tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "BATCH_VALUES", 3 * VALUES[0].size)
    import_instances(store, [save(tmp_path, X=np.asfortranarray(VALUES.astype(">f8")))])
    dataset = load_dataset("swan-sf")
    assert dataset.parameters == ("P1", "P2", "P3")
    np.testing.assert_array_equal(dataset.values, VALUES)
    labels = dataset.rows.select("label_12h", "peak_flux_12h").rows()
    assert labels == [("X", None), ("M", 1.5e-5), ("C", None), ("Q", 0)]


def test_numbered_labels_and_the_optional_arrays(store, tmp_path):
    path = save(
        tmp_path,
        y=np.array([3, 0, 2, 1]),
        parameters=np.array([b"usflux", b"TOTPOT", b"OWN_1"]),
        harpnum=np.arange(4),
        partition=np.array([1, 1, 2, 2]),
        obs_end=np.datetime64("2014-10-24T06:00") + np.arange(4),
    )
    _, notes = import_instances(store, [path], classes=["X", "M", "BC", "Q"], horizon_hours=24)
    dataset = load_dataset("swan-sf")
    assert dataset.parameters == ("USFLUX", "TOTPOT", "OWN_1")
    assert dataset.rows["label_24h"].to_list() == list("QXCM")
    assert dataset.rows.select("harpnum", "partition", "goes_class").row(2) == (2, 2, "BC")
    assert dataset.rows["obs_end"][3].isoformat() == "2014-10-24T06:03:00+00:00"
    assert "given as BC have the label C" in notes[-1]


@pytest.mark.parametrize(
    ("named", "classes", "message"),
    [
        ({"y": np.arange(4)}, None, "--classes X,M,BC,Q"),
        ({"y": np.array([0, 1, -1, 0])}, ["Q", "M"], "from 0 to 1"),
        ({}, ["Q", "M"], "classes already"),
        ({"y": np.array(["X", "M", "FL", "Q"])}, None, "'FL' is not"),
        ({"y": LABELS[:3]}, None, "one for each of the 4"),
        ({"labels": LABELS}, None, "one array of labels"),
        ({"X": VALUES[0]}, None, "instances × parameters × steps"),
        ({"X": np.zeros((4, 60, 25))}, None, "transpose"),
        ({"X": np.zeros((4, 40, 24))}, None, "transpose"),
        ({"X": VALUES[..., :5]}, None, "outside the limits"),
        ({"X": VALUES * np.nan}, None, "No instance has values"),
        ({"parameters": np.array(["A", "a", "B"])}, None, "3 different names"),
        ({"harpnum": np.full(4, 2**40)}, None, "a.npz"),
        ({"obs_end": np.arange(4)}, None, "datetime64"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_stored(store, tmp_path, named, classes, message):
    with pytest.raises(InputError, match=message):
        import_instances(store, [save(tmp_path, **named)], classes=classes)
    assert not Path(store.home).exists()


def test_an_oversampled_class_keeps_one_copy_of_each_instance(store, tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "BATCH_VALUES", 2 * VALUES[0].size)
    drawn = [0, 0, 1, 2, 0, 0, 3]
    _, notes = import_instances(store, [save(tmp_path, X=VALUES[drawn], y=LABELS[drawn])])
    np.testing.assert_array_equal(load_dataset("swan-sf").values, VALUES)
    assert notes[-1] == "Skipped as a copy of another: 3"


def test_a_record_without_flux_is_a_gap(store, tmp_path):
    values = VALUES.copy()
    values[0, 1, -1] = values[1, 0, -1] = 0
    import_instances(store, [save(tmp_path, X=values, parameters=np.array(["A", "USFLUX", "B"]))])
    loaded = load_dataset("swan-sf").values
    np.testing.assert_array_equal(loaded[0, :, -1], VALUES[0, :, -2])
    np.testing.assert_array_equal(loaded[1], values[1])


def test_a_stray_file_is_neither_loaded_nor_deleted(store, tmp_path):
    path, folder = save(tmp_path), store.dataset("swan-sf")
    import_instances(store, [path])
    strays = {"part-00001.bak.parquet", "all.parquet"}
    for name in strays:
        folder.write_bytes(name, folder.read("part-00001.parquet", bytes))
    import_instances(store, [path])
    np.testing.assert_array_equal(load_dataset("swan-sf").values, VALUES)
    assert strays <= folder.files().keys()


def test_a_split_that_the_arrays_cannot_support_is_refused(store, tmp_path):
    import_instances(store, [save(tmp_path)])
    with pytest.raises(InputError, match="needs each window's harpnum"):
        load_dataset("swan-sf").split_by_region()
    with pytest.raises(InputError, match="harpnum and obs_end"):
        load_dataset("swan-sf").split_by_time("2012-01-01")


class Marker:
    """Unpickling one creates a file."""

    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_pickled_arrays_are_refused_unread(store, tmp_path):
    with pytest.raises(InputError, match="plain numbers and strings"):
        import_instances(store, [save(tmp_path, y=np.array([Marker()] * 4))])
    assert not Path("unpickled").exists()


@given(place=st.floats(0, 1, exclude_max=True), flip=st.integers(1, 255))
def test_a_damaged_file_is_refused_or_read_right(tmp_path_factory, place, flip):
    path = save(tmp_path_factory.mktemp("damaged"))
    data = bytearray(path.read_bytes())
    data[int(place * len(data))] ^= flip
    path.write_bytes(data)
    try:
        (batch,) = arrays.read_arrays(path, None, None)
    except InputError:
        return
    np.testing.assert_array_equal(batch.values, VALUES)
    assert batch.facts["goes_class"].to_list() == ["X", "M1.5", "C", "Q"]
