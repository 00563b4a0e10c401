import json

from tests.processes import flarepipe


def test_output_that_takes_only_ascii(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    monkeypatch.setenv("FLAREPIPE_HOME", home := str(tmp_path / "Tromsø"))
    report = flarepipe("status")
    assert (report.stderr, "Troms\\xf8" in report.stdout) == ("", True)
    assert json.loads(flarepipe("status", "--json").stdout)["store"] == home
    assert flarepipe("--help").stdout.startswith("Usage: flarepipe")
