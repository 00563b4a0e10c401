import gzip
import json
import re
import tarfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from flarepipe.check.probes import PROBES
from flarepipe.cli import app
from flarepipe.times import as_utc

NOW = as_utc("2024-02-01T12:00")


def check(*options):
    """The exit status, and each line by its probe's name."""
    result = CliRunner().invoke(app, ["check", *options], catch_exceptions=False)
    lines = {line[:18].strip(): line[18:] for line in result.stdout.splitlines()}
    return result.exit_code, lines


def failed(lines):
    return {name: line for name, line in lines.items() if line.startswith("MISMATCH")}


def test_the_replay_passes_and_its_replies_are_kept(store, replay, set_clock):
    set_clock(NOW)
    status, lines = check("--save", "replies")
    assert (status, failed(lines), lines["Clock"]) == (0, {}, "ok")
    assert re.search(r"\d s; newest 2024-02-01 10:59 UTC, 61 minutes old", lines["JSOC live"])
    assert len(list(Path("replies").glob("*.body"))) == len(replay.requests) == 16
    assert json.loads(Path("replies/swpc-events-1.body").read_text())[0]["type"] == "XRA"
    assert "HTTP 200" in Path("replies/swpc-events-1.head").read_text()
    assert not Path(store.home).exists()


def test_a_service_that_is_down_fails_only_its_own_lines(replay):
    replay.down = {"hek"}
    status, lines = check()
    assert (status, list(failed(lines))) == (1, ["HEK SWPC list", "HEK SSW list"])
    assert "HTTP 503" in lines["HEK SSW list"]


def test_a_wrong_clock_is_a_mismatch(replay):
    replay.date_skew = dict.fromkeys(["swpc", "jsoc", "hek", "ncei"], as_utc("2024-01-30") - NOW)
    status, lines = check()
    assert (status, list(failed(lines))) == (1, ["Clock"])
    assert "2.5 days ahead" in lines["Clock"]


def each_row(change):
    return lambda body: json.dumps([row | change(row) for row in json.loads(body)])


def keyword(name, change):
    def changed(body):
        reply = json.loads(body)
        for column in reply.get("keywords", []):
            if column["name"] == name and "values" in column:
                column["values"] = [change(value) for value in column["values"]]
        return json.dumps(reply)

    return changed


def swap(old, new):
    return lambda body: body.replace(old, new)


CHANGES = {
    "JSOC live": [
        (swap('"Amperes"', '"kA"'), "the unit of TOTUSJZ is 'kA'"),
        (swap('"MEANSHR"', '"SHEAR"'), "lacks the keywords MEANSHR"),
        (swap("_TAI", "_UTC"), "T_REC has another format"),
        (keyword("QUALITY", lambda v: str(int(v, 16))), "QUALITY has another format"),
        (keyword("TOTUSJH", lambda v: str(float(v) / 1000)), "TOTUSJH/USFLUX may have another"),
    ],
    "HEK SWPC list": [(swap("fl_goescls", "class"), "the field fl_goescls is missing")],
    "SWPC events": [
        (swap('"XRA"', '"XRAY"'), "no row has the type XRA"),
        (each_row(lambda row: {"particulars1": 4.1e-6}), "particulars1 has another format"),
    ],
    "SWPC regions": [
        (each_row(lambda row: {"longitude": -row["longitude"]}), "not east-positive"),
        (each_row(lambda row: {"m_flare_probability": 0.15}), "m_flare_probability has another"),
    ],
    "SWPC X-rays": [(each_row(lambda row: {"flux": row["flux"] * 1e6}), "flux may have another")],
    "NCEI reports": [(swap("XRA  1-8A      ", "XRA  1-8A      Z"), "flares cannot be read")],
}
PATHS = ["jsoc", "hek", "edited_events", "solar_regions", "xrays", "ncei"]


@pytest.mark.parametrize(
    ("probe", "where", "change", "words"),
    [(p, where, *case) for p, where in zip(CHANGES, PATHS, strict=True) for case in CHANGES[p]],
)
def test_a_changed_field_unit_or_format_is_named(
    replay, set_clock, monkeypatch, probe, where, change, words
):
    def answer(path, query, real=replay.answer):
        body = real(path, query)
        return change(body if isinstance(body, str) else body.decode()) if where in path else body

    set_clock(NOW)
    replay.answer = answer
    monkeypatch.setattr("flarepipe.check.PROBES", {probe: PROBES[probe]})
    status, lines = check()
    assert status == 1 and words in failed(lines)[probe]


@pytest.mark.parametrize(
    ("regions", "latest"),
    [
        ("solar_regions.json", "2026-08-06_ended"),
        ("solar_regions_2025-10-24.json.gz", "2026-10-30_in-progress"),
    ],
)
def test_the_recorded_real_replies_pass(replay, archive, regions, latest):
    folder = archive / "replies"
    files = {
        "series_struct": "jsoc/series_struct.json",
        "rs_list": "jsoc/rs_list_harp3604.json.gz",
        "her": "hek/2011-08-09.json",
        "edited_events.json": "swpc/edited_events_2026-07-01.json.gz",
        "solar_regions.json": f"swpc/{regions}",
        "xrays-6-hour.json": "swpc/xrays-6-hour_2023-05-30_M-flare_dropout.json",
        "xray-flares-7-day.json": "swpc/xray-flares-7-day_2026-07-03.json",
        "xray-flares-latest.json": f"swpc/xray-flares-latest_{latest}.json",
        "solar_probabilities.json": "swpc/solar_probabilities_2026-11-04.json",
        "f107_cm_flux.json": "swpc/f107_cm_flux_2026-07-02.json",
        "sgarf.txt": "swpc/sgarf_2026-11-04.txt",
    }

    def answer(path, query):
        if name := files.get(query.get("op", Path(path).name)):
            body = (folder / name).read_bytes()
            return gzip.decompress(body) if name.endswith(".gz") else body
        bundle = folder / "swpc/event_reports_2010-2014.tar.gz"
        if path.endswith("RSGA.txt"):
            bundle = archive / "long-record/bulletins/2011_RSGA.tar.gz"
        with tarfile.open(bundle) as reports:
            found = (m for m in reports if Path(m.name).name == Path(path).name)
            return next((reports.extractfile(member).read() for member in found), None)

    replay.answer = answer
    status, lines = check()
    assert (status, failed(lines)) == (0, {})
    assert all("newest" in line for name, line in lines.items() if name != "Clock")
