import re
import shutil
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from flarepipe import times
from flarepipe.cli import app
from flarepipe.forecast.archive import keep_forecast, latest_forecast
from flarepipe.site import publish, withdraw, writing
from flarepipe.store import Folder

DAY, HOUR = timedelta(days=1), timedelta(hours=1)


@pytest.fixture
def issue(store, scenes, set_clock):
    """Keeps a forecast for a time in an empty store, without an explanation, as format 1 did."""
    model = latest_forecast(scenes["blank"][0])

    def issue_at(time):
        set_clock(time)
        shift = time - model["issue_time"][0]
        keep_forecast(store, model.with_columns(pl.col(pl.Datetime) + shift))

    return issue_at


def text(store, name):
    return Path(store.site.location(name)).read_text("utf-8")


def follow(store, name, relation):
    """The days that are reached by following one kind of link from a page."""
    link = re.search(rf'rel="{relation}" href="((\d{{8}})\w+\.html)"', text(store, name))
    return [link[2][4:], *follow(store, link[1], relation)] if link else []


def assert_links_work(store):
    files = store.site.files()
    for name in store.site.files(".html"):
        assert set(re.findall(r'href="([\w.-]+)"', text(store, name))) <= files.keys()


def test_each_daily_page_is_kept_and_linked_but_no_update(store, settings, issue, now):
    for hours in 0, 5, 24, 72, 77:
        issue(now + hours * HOUR)
        publish(store, settings)
        assert_links_work(store)
    assert ">Update<" in text(store, "index.html")
    assert follow(store, "index.html", "prev") == ["0202", "0131", "0130"]
    assert follow(store, "20240130T000000Z.html", "next") == ["0131", "0202"]
    assert not [name for name in store.site.files() if "T05" in name]
    # Its links were renewed, and the rest is as it was published.
    assert "Written by flarepipe at 2024-01-30 00:00" in text(store, "20240130T000000Z.html")
    assert "latest.txt" not in text(store, "20240130T000000Z.html")
    assert re.findall(r'href="([\d-]+)\.html', text(store, "archive.html")) == [
        "2024-01",
        "2024-02",
    ]
    assert re.findall(r'href="2024(\d+)T', text(store, "2024-01.html")) == ["0131", "0130"]


def test_a_store_that_has_only_forecasts_gets_its_archive_in_steps(
    store, settings, issue, now, monkeypatch
):
    monkeypatch.setattr(writing, "PAGES_AT_ONCE", 2)
    for days in range(6):
        issue(now + days * DAY)
    publish(store, settings)
    assert follow(store, "index.html", "prev") == ["0203", "0202"]
    assert "still to be written: 3." in text(store, "archive.html")
    assert_links_work(store)
    publish(store, settings)
    assert len(follow(store, "index.html", "prev")) == 4
    assert CliRunner().invoke(app, ["publish", "--all"]).exit_code == 0
    assert follow(store, "20240130T000000Z.html", "next")[-1] == "0204"
    assert "still to be written" not in text(store, "archive.html")
    assert_links_work(store)


def test_a_day_is_put_in_taken_out_and_mended(store, settings, issue, now):
    for days in 0, 2, 1:
        issue(now + days * DAY)
        issue(now + 2 * DAY)
        publish(store, settings)
    assert follow(store, "index.html", "prev") == ["0131", "0130"]

    store.site.write_bytes("20240130T000000Z.html", b"<!doctype")
    store.site.delete("2024-01.html")
    publish(store, settings, everything=True)
    assert follow(store, "20240130T000000Z.html", "next") == ["0131", "0201"]
    assert_links_work(store)

    withdraw(store, now + DAY)
    assert follow(store, "20240201T000000Z.html", "prev") == ["0130"]
    shutil.rmtree(store.site.location())
    publish(store, settings)
    assert follow(store, "index.html", "prev") == ["0131", "0130"]


def test_a_damaged_old_forecast_does_not_hold_up_the_newest(store, settings, issue, now, capsys):
    for days in -40, -20, 0:
        issue(now + days * DAY)
    store.forecasts.write_bytes(f"{times.file_stamp(now - 20 * DAY)}_live.parquet", b"PAR1")
    publish(store, settings)
    assert follow(store, "index.html", "prev") == ["1221"]
    assert "the archive goes without 2024-01-10" in capsys.readouterr().err


def test_years_of_issues_add_no_work(store, settings, issue, now, monkeypatch):
    touched = []
    for method in Folder.read, Folder.write_bytes:

        def counting(folder, name, *more, real=method):
            touched.append((real.__name__, folder.key, re.sub(r"\d", "", name)))
            return real(folder, name, *more)

        monkeypatch.setattr(Folder, method.__name__, counting)

    def work(day):
        for time in day - DAY, day:
            issue(time)
            touched.clear()
            publish(store, settings)
        return sorted(touched)

    few = work(now - 10 * DAY)
    kept = store.site.read_frame("archive.parquet")
    ages = pl.duration(days=pl.int_range(pl.len()) + 1)
    years = pl.concat([kept.head(1)] * 1800).with_columns(pl.col("issue_time") - ages)
    store.site.write_frame("archive.parquet", pl.concat([years.reverse(), kept]))
    for time in years["issue_time"].tail(-30):
        Path(store.forecasts.location(f"{times.file_stamp(time)}_live.parquet")).touch()
    assert work(now - DAY) == few
