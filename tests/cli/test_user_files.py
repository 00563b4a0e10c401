"""Files in the layouts that users have. user-files/README.md explains expected.json."""

import json
import sys
from pathlib import Path

import polars as pl
import pytest

from flarepipe.cli import main
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.classes import flux_of
from flarepipe.sharp.records import read_records
from flarepipe.times import as_utc

FOLDER = Path(__file__).parent / "user-files"
CASES = json.loads((FOLDER / "expected.json").read_text())
# Of the files that may be either read or refused, these are refused.
REFUSED = "377.csv", "headerless.csv"


def check_flares(store, case):
    catalogue = load_catalogue(store, "as-reported")
    expected = [
        row | {"start": as_utc(row["start"]), "peak": as_utc(row["peak"])} for row in case["rows"]
    ]
    stored = catalogue.flares.select(list(expected[0])).to_dicts()
    for row in *expected, *stored:
        row["goes_class"] = flux_of(row["goes_class"])
    assert stored == expected
    for key in "covered", "uncovered":
        for time in map(as_utc, case.get(key, ())):
            covered = any(start <= time < end for start, end, _ in catalogue.coverage.rows())
            assert covered == (key == "covered"), time


def check_sharp(store, case):
    stored = [
        {"series": series, **row}
        for series in ("definitive", "nrt")
        for row in read_records(store, series, as_utc("2010-01-01"), as_utc("2027-01-01"))
        .group_by("harpnum", "noaa_ars", maintain_order=True)
        .agg(count=pl.len())
        .to_dicts()
    ]
    assert stored == case["rows"]


@pytest.fixture
def run(monkeypatch, capsys):
    def run(command, file, *options):
        arguments = ["flarepipe", "import", command, str(FOLDER / file), *options]
        monkeypatch.setattr(sys, "argv", arguments)
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, capsys.readouterr().out

    return run


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_a_users_file_is_read_right(run, store, tmp_path, case):
    error, output = run(case["command"], case["file"])
    if "refusal" in case or case["file"] in REFUSED:
        cause = error.partition(f"{case['file']}: ")[2]
        assert (case.get("refusal") or case["or_refusal"]) in cause
        assert not (tmp_path / "store").exists()
        return
    assert error == 0
    assert "taken: " in output or "event reports" in output
    if "says" in case:
        assert f"no {case['says']}" in output
    (check_flares if case["command"] == "flares" else check_sharp)(store, case)


def test_a_file_for_each_harp_is_read_with_its_option(run, store):
    error, output = run("sharp", "377.csv", "--harp-from-name")
    assert error == 0 and "T_REC='TRUE_TIME'" in output and "left out: 'TIME'." in output
    check_sharp(store, next(case for case in CASES if case["file"] == "377.csv"))


def test_the_user_can_vouch_for_a_list_that_looks_like_a_selection(run, store):
    assert "--complete" in run("flares", "donki-flr.json")[1]
    run("flares", "donki-flr.json", "--complete")
    assert load_catalogue(store, "modern").coverage.height == 1
