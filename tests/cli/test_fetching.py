from flarepipe.flares.catalogue import load_catalogue
from flarepipe.sharp.records import read_records
from flarepipe.store import Store
from tests.processes import flarepipe

PERIOD = "--start", "2024-01-02", "--end", "2024-01-04"


def test_flares_arrive_while_jsoc_is_down_and_a_rerun_completes(s3_home, replay, sun):
    replay.down = {"jsoc"}
    result = flarepipe("fetch", *PERIOD)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: JSOC gave no usable reply in 5 attempts: HTTP 503.")
    assert len(result.stderr.splitlines()) == 1
    assert load_catalogue(Store(s3_home), "modern").flares.height > 0

    replay.down = set()
    result = flarepipe("fetch", *PERIOD, "--lorentz")
    assert (result.returncode, result.stderr) == (0, "")
    records = read_records(Store(s3_home), "definitive", sun.start, sun.end)
    assert f"SHARP: 2 days fetched, {records.height:,} records" in result.stdout
    assert not records["TOTBSQ"].has_nulls()


def test_a_password_in_an_address_is_refused_and_not_shown(monkeypatch):
    monkeypatch.setenv("FLAREPIPE_JSOC_URL", "http://ann:hunter2@127.0.0.1:0/")
    result = flarepipe("fetch", *PERIOD)
    expected = "Error: FLAREPIPE_JSOC_URL: the address may hold no user name or password\n"
    assert (result.returncode, result.stderr) == (1, expected)
