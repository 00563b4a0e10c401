import shutil

import pytest
from typer.testing import CliRunner

from flarepipe.cli import app
from flarepipe.dataset import build
from flarepipe.dataset.build import update_dataset
from flarepipe.dataset.load import load_dataset
from flarepipe.dataset.sheet import read_sheet
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.settings import Settings
from flarepipe.sharp.records import write_records
from tests.making import add_flares, patch

OWN = DatasetSpec(series="nrt", parameters=("USFLUX", "TOTPOT"), stride_hours=3)


@pytest.fixture
def dataset(store):
    """Runs the command, and gives the dataset's settings."""
    for series in "nrt", "definitive":
        write_records(store, series, patch(1, 0, 30))
    add_flares(store, [(20, "M1.0", 13600)], covered=(0, 72))

    def run(options="", **variables):
        command = f"dataset --name paper {options}"
        CliRunner().invoke(app, command, env=variables, catch_exceptions=False)
        return read_sheet(store, "paper").spec

    assert run("--nrt --parameters USFLUX,TOTPOT", FLAREPIPE_STRIDE_HOURS="3") == OWN
    return run


def test_only_what_is_given_changes(store, dataset):
    assert dataset() == OWN
    changed = OWN.model_copy(update={"series": "definitive"})
    assert dataset("--definitive") == changed
    assert dataset(FLAREPIPE_STRIDE_HOURS="1") == changed.model_copy(update={"stride_hours": 1})
    shutil.rmtree(store.dataset("paper").location())
    assert dataset() == DatasetSpec()


def test_a_dataset_of_the_first_release_keeps_its_settings(store, dataset):
    store.state("datasets", "paper").delete("settings.json")
    assert dataset() == OWN


def test_the_settings_survive_an_interrupted_rebuild(store, dataset, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(build, "_build_month", interrupt)
        update_dataset(store, Settings(), "paper", lead_hours=2)
    assert dataset() == OWN.model_copy(update={"lead_hours": 2})


def test_a_copied_month_is_not_loaded(store, dataset):
    folder, windows = store.dataset("paper"), len(load_dataset("paper"))
    folder.write_bytes("2024-03.bak.parquet", folder.read("2024-03.parquet", bytes))
    assert len(load_dataset("paper")) == windows
