import numpy as np
import pytest

from flarepipe.swan.importing import import_instances


def made_up_arrays(*, classes="QCMX", regions=48, seed=0, signal=4.0):
    """Regions of six hourly windows and one class each. The class shifts the first parameter."""
    rng = np.random.default_rng(seed)
    region = np.repeat(np.arange(regions), 6)
    target = region % len(classes)
    values = rng.normal(size=(len(region), 3, 12))
    values[:, 0] += signal * target[:, None]
    values[:, 1] -= signal * (target[:, None] % 2)
    hours = region * 48 + np.tile(np.arange(6), regions)
    return {
        "values": values,
        "labels": np.array(list(classes))[target],
        "harpnum": region,
        "obs_end": np.datetime64("2020-01-01T00") + hours,
    }


@pytest.fixture(scope="session")
def make_dataset(tmp_path_factory):
    """Imports made-up arrays as the store's default dataset."""

    def make(store, *, without=(), **options):
        path = tmp_path_factory.mktemp("arrays") / "made-up.npz"
        arrays = made_up_arrays(**options)
        np.savez(path, **{name: array for name, array in arrays.items() if name not in without})
        import_instances(store, [path], "default", replace=True)
        return store

    return make
