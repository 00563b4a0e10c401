import csv
import json
import shutil
from datetime import timedelta
from pathlib import Path

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from flarepipe.cli import app
from flarepipe.errors import NotEnoughDataError
from flarepipe.forecast.archive import keep_forecast, latest_forecast
from flarepipe.forecast.table import percent
from flarepipe.site import publish
from flarepipe.store import Store
from flarepipe.verification import read_verified, verify
from tests.issuing import fetch_and_issue
from tests.processes import flarepipe

DAY = timedelta(days=1)


def test_the_files_for_programs_hold_the_issued_forecast(issued, settings):
    publish(issued, settings)
    forecast = latest_forecast(issued)
    assert_frame_equal(pl.read_parquet(issued.site.location("latest.parquet")), forecast)

    latest = issued.site.read_json("latest.json")
    assert latest["issue_time"] == "2024-01-30T00:00:00Z"
    assert (latest["valid_end"], latest["mode"]) == ("2024-01-31T00:00:00Z", "live")
    assert latest["synthetic"] and latest["notice"].startswith("SYNTHETIC")
    assert list(latest["forecasts"][0]) == forecast.columns
    for column in "p_c", "p_m", "p_x", "status", "noaa_ars":
        assert [row[column] for row in latest["forecasts"]] == forecast[column].to_list()

    with Path(issued.site.location("latest.csv")).open(newline="") as file:
        lines = list(csv.DictReader(file))
    assert list(lines[0]) == forecast.columns
    for line, row in zip(lines, latest["forecasts"], strict=True):
        assert (float(line["p_m"]) if line["p_m"] else None) == row["p_m"]
        assert list(map(int, line["noaa_ars"].split())) == (row["noaa_ars"] or [])
        assert line["valid_end"] == row["valid_end"]

    board = issued.site.read_json("scoreboard.json")["forecast_submission"]
    assert (board["model"]["short_name"], board["mode"]) == ("flarepipe_SYNTHETIC", "synthetic")
    regions = forecast.filter(scope="region")
    assert regions["p_m"].has_nulls()
    known = regions.drop_nulls("p_m").to_dicts()
    for entry, row in zip(board["region_forecasts"], known, strict=True):
        ids = [(found["type"], found["number"]) for found in entry["region_ids"]]
        assert ids == [*(("NOAA", f"{n}") for n in row["noaa_ars"]), ("HARP", f"{row['harpnum']}")]
        stated = {p["class"]: p["probability"] for p in entry["flare_probabilities"]}
        assert stated == {"C+": row["p_c"], "M+": row["p_m"], "X": row["p_x"]}
    ends = [entry["prediction_window"]["end_time"] for entry in board["full_disk_forecasts"]]
    assert {"2024-01-30T12:00:00Z", "2024-01-31T00:00:00Z"} <= set(ends)
    assert "spase_id" in board["model"]


def test_the_bulletin_is_plain_text_that_fits_a_mail(scenes):
    store, _ = scenes["busy"]
    bulletin = store.site.read("latest.txt", bytes).decode("ascii")
    assert max(map(len, bulletin.splitlines())) <= 72 and "?" not in bulletin
    text, rows = " ".join(bulletin.split()), latest_forecast(store).filter(horizon_hours=24)
    assert text.startswith("SYNTHETIC") and "FORECAST: UPDATE" in text
    assert f"M flare or stronger is {percent(rows['p_m'][0])}" in text
    assert "FLARE IN PROGRESS: began" in text and "not the periods above" in text
    assert all(str(number) in text for number in rows["noaa_ars"].explode().drop_nulls())


def test_outside_text_is_no_formula_and_no_line_of_the_bulletin(issued, settings):
    hostile = "=cmd|' /C calc'!A0\n\x1b[2JFLARE IN PROGRESS"
    forecast = latest_forecast(issued).with_columns(
        pl.col("issue_time", "valid_start") + timedelta(seconds=1),
        status=pl.lit(hostile),
        flags=pl.lit(["@x", "y"]),
    )
    keep_forecast(issued, forecast)
    publish(issued, settings)
    table = pl.read_csv(issued.site.location("latest.csv"))
    assert table.select("status", "flags").row(0) == (f"'{hostile}", "'@x y")
    assert table["longitude"].min() < 0
    bulletin = issued.site.read("latest.txt", bytes).decode()
    assert "\x1b" not in bulletin and "A0 [2JFLARE" in bulletin


def test_a_flare_is_news_only_on_the_newest_page_and_only_for_hours(
    scenes, settings, set_clock, tmp_path
):
    source, now = scenes["busy"]
    store = Store(str(shutil.copytree(source.home, tmp_path / "store")))
    set_clock(now)
    assert "Flare in progress" not in Path(publish(store, settings, now - DAY)).read_text("utf-8")
    assert "Flare in progress" in Path(publish(store, settings)).read_text("utf-8")
    set_clock(now + DAY / 6)
    assert "Flare in progress" not in Path(publish(store, settings)).read_text("utf-8")


def test_an_earlier_forecast_gets_its_own_page_and_knows_nothing_later(issued, settings, now):
    verify(issued, settings)
    publish(issued, settings)
    before = issued.site.files()
    page = Path(publish(issued, settings, now - DAY / 2))
    assert page.name == "20240129T000000Z.html"
    assert {name for name, _ in before.items() ^ issued.site.files().items()} == {page.name}
    assert "(1 scored)" in page.read_text("utf-8")
    assert 'class="expired"' in page.read_text("utf-8").partition("<body")[2].partition(">")[0]
    with pytest.raises(NotEnoughDataError, match="the first is of 2024-01-28"):
        publish(issued, settings, now - 9 * DAY)


def test_the_forecast_of_a_model_that_is_gone_is_still_published(issued, settings, now):
    hindcast = latest_forecast(issued).with_columns(
        pl.col(pl.Datetime) + timedelta(hours=1), model_id=pl.lit("gone"), mode=pl.lit("hindcast")
    )
    keep_forecast(issued, hindcast)
    page = Path(publish(issued, settings)).read_text("utf-8")
    assert "Hindcast: made afterwards" in page
    assert "It is no longer in the store" in page
    assert "What drives" not in page


def test_a_store_on_s3_is_verified_and_published(s3_home, replay, set_clock, settings, now):
    store = Store(s3_home)
    replay.down = {"ncei", "hek"}  # one flare service is enough, and takes fewer writes
    for time in now - DAY, now:
        set_clock(time)
        fetch_and_issue(store, replay)
    assert verify(store, settings) == read_verified(store).height > 0
    assert publish(store, settings) == f"{s3_home}/site/index.html"
    assert b"(1 scored)" in store.site.read("index.html", bytes)
    board = store.site.read("scoreboard.json", json.loads)["forecast_submission"]
    assert (board["model"]["short_name"], board["mode"]) == ("flarepipe", "forecast")


def test_the_commands_leave_results_that_duckdb_reads(issued, set_clock, now):
    set_clock(now + DAY)
    result = CliRunner().invoke(app, ["verify"])
    assert result.exit_code == 0
    assert "SYNTHETIC" in result.stdout and "too few to tell" in result.stdout
    files = issued.verification.location("*.parquet")
    query = "SELECT count(*), count(observed_m) FROM read_parquet(?) WHERE scope = 'full_disk'"
    query += " AND horizon_hours IN (12, 24)"
    # The last forecast is over too, but no flare list covers it.
    assert duckdb.execute(query, [files]).fetchone() == (6, 4)
    result = CliRunner().invoke(app, ["publish", "--at", "2024-01-30"])
    assert result.stdout == f"Page: {issued.site.location('index.html')}\n"


@pytest.mark.parametrize("verb", ["publish", "verify"])
def test_an_empty_store_is_one_message_and_creates_nothing(store, verb):
    result = flarepipe(verb)
    message = f"Error: {store.home} has no forecast to {verb}. `flarepipe run` issues today's.\n"
    assert (result.returncode, result.stderr) == (1, message)
    assert not Path(store.home).exists()
