"""Runs every block of docs/researcher.md, in a copy of the clone and against a synthetic Sun."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from flarepipe.model.registry import list_cards, serving_id
from flarepipe.replay import Replay, synthetic_sun
from flarepipe.times import as_utc
from tests.processes import offline_pip

ROOT = Path(__file__).parents[1]
CLONE = "flarepipe", "flows", "deployments", "examples", "pyproject.toml", "README.md", "LICENSE"


@pytest.mark.slow
def test_the_researchers_guide(store, tmp_path, monkeypatch):
    for name in CLONE:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    installed = tmp_path / "installed"
    path = [installed / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    sun = synthetic_sun(seed=1, start=as_utc("2025-01-01"), days=122)
    twist = sun.records.select(HARPNUM="harpnum", T_REC="time", twist=pl.col("TOTUSJH").sqrt())
    twist.write_csv("twist.csv")

    printed, names = "", {}
    with Replay(sun) as replay:
        variables = {"PATH": os.pathsep.join(map(str, path)), "PYTHONPATH": str(installed)}
        for name, value in (variables | offline_pip(installed) | replay.environment).items():
            monkeypatch.setenv(name, value)
        guide = (ROOT / "docs/researcher.md").read_text()
        for language, code in re.findall(r"```(\w+)\n(.*?)```", guide, re.S):
            if language == "python":
                exec(code, names)
                continue
            done = subprocess.run(["sh", "-ec", code], capture_output=True, text=True, timeout=900)
            assert done.returncode == 0, done.stdout + done.stderr
            printed += done.stdout

    assert "Against forest: full disk 24 h" in printed
    entries = json.loads(Path("test.scores.json").read_text())
    found = {(e["scope"], e["method"]): e for e in entries if e["horizon_hours"] == 24}
    assert found["region_forest", "forest"]["rows_it_lacks"] == 0
    assert found["region", "forest"]["auc"]["value"] > 0.7
    assert found["full_disk_swpc", "forest"]["rows"] == 61

    (card,) = (card for card in list_cards(store) if card.family == "analogues")
    assert "TWIST" in card.ranges
    assert "live records lack TWIST" in printed
    assert serving_id(store, "modern") != card.id
