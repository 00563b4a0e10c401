import shutil
import sys
from dataclasses import replace
from itertools import product

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flarepipe.dataset.sheet import SYNTHETIC_NOTICE, read_sheet, write_sheet
from flarepipe.errors import InputError, NotEnoughDataError, StoreError
from flarepipe.experiment import report
from flarepipe.experiment.plan import METHODS, QUICK, SPLITS, TASKS
from flarepipe.experiment.results import OUTPUTS
from flarepipe.experiment.run import run_experiment
from flarepipe.store import Store
from tests.processes import flarepipe

TINY = QUICK.model_copy(
    update={
        "windows_per_class": 24,
        "curve_shares": (0.5,),
        "rocket_kernels": 20,
        "loop": replace(QUICK.loop, epochs=1),
    }
)


@pytest.fixture(scope="module")
def finished(make_dataset, tmp_path_factory):
    root = tmp_path_factory.mktemp("finished")
    store = make_dataset(Store(str(root / "store")))
    sheet = read_sheet(store, "default").model_copy(update={"synthetic": True})
    write_sheet(store.dataset("default"), sheet)
    run_experiment(store, root / "out", TINY)
    return store, root / "out"


def keys(out):
    rows = pl.read_parquet(out / "results.parquet").select("method", "task", "split", "seed").rows()
    return sorted(rows)


def test_a_run_writes_a_row_per_method_task_split_and_seed(finished):
    _, out = finished
    assert keys(out) == sorted(product(METHODS, TASKS, SPLITS, [0]))
    results = pl.read_parquet(out / "results.parquet")
    assert results.filter(method="TS-SUM", task="binary")["accuracy"].min() > 0.8
    assert (results["f1_X"].is_null() == (results["task"] == "binary")).all()
    assert (results["cpu_seconds"] > 0).all()
    assert pl.read_parquet(out / "curves.parquet").height == len(METHODS) * len(SPLITS)
    assert {file.stem for file in out.glob("[a-z]*.*")} == OUTPUTS | {"run"}
    assert (out / "tsne.png").read_bytes().startswith(b"\x89PNG")


def test_output_says_that_it_is_synthetic_and_quick(finished):
    _, out = finished
    summary = (out / "summary.md").read_text()
    assert SYNTHETIC_NOTICE in summary
    assert "Quick run" in summary
    assert pl.read_parquet(out / "results.parquet")["synthetic"].all()


def test_resuming_makes_only_the_missing_fits_and_the_same_scores(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "draw_figures", lambda _: [])
    store, first = finished
    out = shutil.copytree(first, tmp_path / "out")
    for file in out.glob("fits/region-0-binary-*"):
        file.unlink()
    run_experiment(store, out, TINY)
    before, after = (pl.read_parquet(folder / "results.parquet") for folder in (first, out))
    assert_frame_equal(before.drop("cpu_seconds"), after.drop("cpu_seconds"))
    remade = after.filter(before["cpu_seconds"] != after["cpu_seconds"])
    assert remade.select("split", "task").unique().rows() == [("region", "binary")]


def test_other_options_or_data_are_not_mixed_in(finished, store, make_dataset):
    own, out = finished
    files = {file: file.read_bytes() for file in out.rglob("*.*") if file.is_file()}
    with pytest.raises(InputError, match=r"differs from this one \(seeds"):
        run_experiment(own, out, TINY.model_copy(update={"seeds": 2}))
    with pytest.raises(InputError, match=r"differs from this one \(fingerprint"):
        run_experiment(make_dataset(store, seed=1), out, TINY)
    assert files == {file: file.read_bytes() for file in out.rglob("*.*") if file.is_file()}


def test_a_users_own_files_are_not_overwritten(finished, tmp_path):
    (tmp_path / "summary.md").write_text("mine")
    with pytest.raises(InputError, match=r"holds summary\.md"):
        run_experiment(finished[0], tmp_path, TINY)
    with pytest.raises(StoreError, match=r"summary\.md"):
        run_experiment(finished[0], tmp_path / "summary.md", TINY)
    assert (tmp_path / "summary.md").read_text() == "mine"


def test_what_the_dataset_lacks_is_left_out_and_named(store, make_dataset, tmp_path):
    make_dataset(store, classes="QC", without=["harpnum"])
    run_experiment(store, tmp_path / "out", TINY)
    assert keys(tmp_path / "out") == sorted(product(METHODS, ["multiclass"], ["random"], [0]))
    summary = (tmp_path / "out" / "summary.md").read_text()
    for thing in "Class M", "Class X", "The binary task", "region split", "chronological split":
        assert f"{thing} is left out" in summary


def test_a_dataset_that_is_too_small_is_refused(store, make_dataset, tmp_path):
    with pytest.raises(NotEnoughDataError, match="It has 6 Q, 6 BC, 6 M, 6 X"):
        run_experiment(make_dataset(store, regions=4), tmp_path / "out", TINY)
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_is_named(store, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sktime", None)
    with pytest.raises(InputError, match=r"needs sktime.*flarepipe\[experiment\]"):
        run_experiment(store, tmp_path, TINY)


@pytest.mark.slow
def test_the_quick_command_on_a_built_dataset_in_two_processes(replay, tmp_path):
    for arguments in ("fetch", "--start", "2024-01-01", "--end", "2024-02-10"), ("dataset",):
        assert flarepipe(*arguments).returncode == 0
    result = flarepipe("experiment", "--quick", "--jobs", "2", "--out", "out")
    assert result.returncode == 0, result.stderr
    assert set(product(METHODS, TASKS, ["random"], [0])) <= set(keys(tmp_path / "out"))
    assert "GCN-LSTM" in result.stdout
