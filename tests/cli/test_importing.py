import sys

import pytest

from flarepipe.cli import main
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.times import as_utc


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(kind, text, *options):
        (tmp_path / "in.csv").write_text(text)
        monkeypatch.setattr(sys, "argv", ["flarepipe", "import", kind, "in.csv", *options])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, capsys.readouterr().out

    return run


def test_import_flares_says_what_became_of_each_row(run, store):
    rows = "peak,Size\n01/02/2022 10:00,M1.0\n01/02/2022 10:00,M1.0\n02/02/2022 10:00,[red]\n"
    options = "--column=goes_class=Size", "--date-order=dmy", "--start=2022-01-01", "--min-class=C"
    code, output = run("flares", rows, *options)
    assert code == 0 and "line 4: '[red]'" in output
    assert "Read 3 rows: 1 new flares, 1 merged with a flare already listed, 1 rejected" in output
    coverage = load_catalogue(store, "modern").coverage
    assert coverage.rows() == [(as_utc("2022-01-01"), as_utc("2022-02-02"), 1e-6)]


def test_import_sharp_keeps_the_series_apart(run, store):
    text = "HARPNUM,When,USFLUX\n1,2022.01.05_00:00:00_TAI,1\n"
    code, output = run("sharp", text, "--nrt", "--column", "T_REC=When")
    assert code == 0 and "1 new or changed nrt records" in output
    assert list(store.sharp("nrt").files()) == ["2022-01.parquet"]


def test_import_sharp_gives_stored_flares_their_harp(run, store):
    run("flares", "peak,class,location\n2022-01-05 01:00,M1.0,N10W21\n")
    run("sharp", "HARPNUM,T_REC,USFLUX,LAT_FWT,LON_FWT\n7,2022.01.05_00:00:00_TAI,1,10,20\n")
    assert load_catalogue(store, "modern").flares["harpnum_definitive"].to_list() == [7]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--column=size", "FIELD=NAME"),
        ("--column=size=a", "not one of"),
        ("--min-class=Z", "not a class"),
    ],
)
def test_a_wrong_option_ends_in_one_message(run, option, message):
    code, _ = run("flares", "peak,class\n2022-01-01 10:00,C1.0\n", option)
    assert code.startswith("Error: ") and message in code
