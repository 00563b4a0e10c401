import json
import shutil
import subprocess
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

from flarepipe.cli import app
from flarepipe.errors import InputError
from flarepipe.model.registry import bundled_card, serving_card
from tests.making import trained_store
from tests.processes import flarepipe


def run(command):
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_from_dataset_to_backtest(tmp_path):
    store = trained_store(tmp_path)
    assert "windows in" in run("dataset")
    trained = run("train --until 2024-01-25 --promote")
    model = serving_card(store, "modern").id
    assert f"{model} put in service" in trained
    table = run("forecast --at 2024-03-01")
    assert table.startswith("SYNTHETIC")
    assert f"(hindcast, model {model})" in table

    days = "".join(f"2024-03-{day:02d},0.3,0.05\n" for day in range(1, 11))
    (tmp_path / "swpc.csv").write_text(f"date,p_m,p_x\n{days}")
    period = "--start 2024-03-01 --end 2024-03-15"
    printed = run(f"backtest {period} --swpc swpc.csv --out out/a.parquet")
    assert "Against SWPC: full disk 24 h, too " in printed
    assert len(printed.splitlines()) < 35
    assert pl.read_parquet("out/a.parquet")["issue_time"].n_unique() == 14
    entries = json.loads((tmp_path / "out/a.scores.json").read_text())
    assert {entry["rows"] for entry in entries if entry["method"] == "swpc"} == {10}
    run(f"inputs {period} --out inputs")
    pl.read_parquet("inputs/sun.parquet").with_columns(p_m=0.5).write_parquet("half.parquet")
    rivals = f"--model {model} --model {bundled_card().id} --with half=half.parquet"
    assert "full_disk_half, 24 h, M" in run(f"backtest {period} {rivals} --full --out b.parquet")
    disk = pl.read_parquet("b.parquet").filter(scope="full_disk", horizon_hours=24)
    assert disk["half_p_m"].to_list() == [0.5] * 14
    assert (disk[f"{bundled_card().id}_p_m"] != disk["p_m"]).sum() == 14
    with pytest.raises(InputError, match="would overwrite"):
        run(f"backtest {period} --with half=half.parquet --out half.parquet")
    with pytest.raises(InputError, match="whole hours or days"):
        run("backtest --start 2024-03-01 --end 2024-03-15 --every 0h --out a.parquet")


def test_models_are_listed_shown_rolled_back_and_promoted(tmp_path):
    model = serving_card(trained_store(tmp_path), "modern").id

    def serving():
        return [line.split()[1] for line in run("models").splitlines() if line.startswith("*")]

    assert serving() == [model]
    assert "Flux scale: modern" in run("models show")
    run("models rollback")
    assert serving() == [bundled_card().id]
    run(f"models promote {model}")
    assert serving() == [model]


def test_models_are_listed_when_the_one_in_service_is_gone(tmp_path):
    store = trained_store(tmp_path)
    model = serving_card(store, "modern").id
    shutil.rmtree(store.model(model).location())
    result = CliRunner().invoke(app, "models")
    assert bundled_card().id in result.stdout
    assert f"Model {model} is in service, but" in str(result.exception)


@pytest.mark.parametrize("command", ["dataset", "forecast --at yesterday", "models promote x"])
def test_a_mistake_ends_in_one_line(command):
    result = flarepipe(*command.split())
    assert result.returncode == 1
    assert result.stderr.startswith("Error: ")
    assert len(result.stderr.splitlines()) == 1


def test_help_imports_nothing_heavy():
    code = "import sys, flarepipe.cli; print({'polars', 'torch', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
