"""The page, as headless Chromium shows it."""

import json
import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from flarepipe.forecast.archive import read_forecasts
from flarepipe.site import publish
from flarepipe.swpc.regions import read_swpc_regions
from flarepipe.verification import verify
from tests.issuing import fetch_and_issue

HOSTILE = "</p><script>window.hacked=1</script><img src=x onerror=window.hacked=1>{{ 7*7 }}"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        # No host name resolves, so not even the browser's own services are reached.
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)


@pytest.fixture
def open_page(browser, settings, now):
    """Publishes a store and opens its page. Any console message or further request fails."""
    context, faults = browser.new_context(), []

    def open_it(store, *, later=timedelta(0), width=1200):
        verify(store, settings)
        address = Path(publish(store, settings)).as_uri()
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        page.set_viewport_size({"width": width, "height": 800})
        page.clock.install(time=now + later)
        page.goto(address)
        return page

    yield open_it
    context.close()
    assert not faults


def assert_shows(text, probability):
    if probability is None:
        assert text == "?"
    elif text in ("<1%", ">99%"):
        assert probability < 0.01 if text == "<1%" else probability > 0.99
    else:
        assert int(text.removesuffix("%")) == pytest.approx(100 * probability, abs=0.5)


def cells(page, selector):
    script = "cells => Object.fromEntries(cells.map(c => [c.dataset.p, c.textContent]))"
    return page.eval_on_selector_all(f"{selector} [data-p]", script)


def name(row):
    return ", ".join(map(str, row["noaa_ars"])) or f"HARP {row['harpnum']}"


def test_the_page_has_the_numbers_of_the_parquet_file(issued, open_page, now):
    page = open_page(issued)
    latest = pl.read_parquet(issued.site.location("latest.parquet"))
    assert page.locator("[data-p]").count() == 3 * latest.height > 30
    for row in latest.to_dicts():
        place = "#full-disk" if row["scope"] == "full_disk" else f'tr[data-region="{name(row)}"]'
        shown = cells(page, place)
        for letter in "cmx":
            assert_shows(shown[f"{row['horizon_hours']}{letter}"], row[f"p_{letter}"])

    disk = read_forecasts(issued).filter(scope="full_disk", horizon_hours=24)
    before, today = (round(100 * p) for p in disk["p_m"].tail(2))
    arrow = "▲" if today > before else "▼"
    assert page.inner_text('[data-p="24m"] + .change') == f"{arrow} {abs(today - before)}"

    regions = latest.filter(scope="region", horizon_hours=24).drop_nulls("p_m")
    first = regions.sort("p_m").row(-1, named=True)
    assert page.inner_text("#source").startswith(name(first))
    top = page.locator("tr[data-region]").first
    assert top.get_attribute("data-region") == name(first)
    swpc = read_swpc_regions(issued, now - timedelta(days=1), now)
    official = swpc.filter(noaa_ar=first["noaa_ars"][0]).row(0, named=True)
    expected = " / ".join(f"{official[f'p_{letter}']:.0%}" for letter in "cmx")
    assert expected in top.locator(".swpc").inner_text()

    for row in regions.to_dicts():
        spot = page.locator(f'circle[data-region="{name(row)}"]')
        assert (float(spot.get_attribute("cx")) < 0) == (row["longitude"] < 0)  # east is left
        assert (float(spot.get_attribute("cy")) < 0) == (row["latitude"] > 0)
    fallbacks = latest.filter(pl.col("status") != "ok", scope="region", horizon_hours=24)
    assert page.locator("tr.fallback .tag").count() == fallbacks.height > 0

    leader = page.locator("#leading article").first
    for figure in ".parameter", ".flares .stem", ".history .point", ".driver", ".network .edge":
        assert leader.locator(figure).count() > 1
    assert "Live: too few to tell (2 scored)" in page.inner_text("#skill")
    assert "official forecast" in page.inner_text("footer")
    assert page.title().startswith("SYNTHETIC")
    assert page.locator(".banner.synthetic").is_visible()


def test_good_hindcasts_are_shown_but_are_not_the_live_record(issued, open_page, now):
    day = pl.int_range(pl.len())
    start = pl.lit(now) - pl.duration(days=150 - day)
    disk = read_forecasts(issued).filter(scope="full_disk", horizon_hours=24)
    rows = pl.concat([disk.head(1)] * 90).with_columns(
        issue_time=start,
        valid_start=start,
        valid_end=start + timedelta(days=1),
        mode=pl.lit("hindcast"),
        p_m=0.1 + 0.8 * (day % 2),
        observed_m=day % 2,
        climatology_p_m=0.5,
        persistence_p_m=1 - day % 2,
    )
    for (month,), part in rows.group_by(pl.col("issue_time").dt.strftime("%Y-%m")):
        issued.verification.write_frame(f"{month}.parquet", part)
    page = open_page(issued, width=360)
    assert "Live: too few to tell" in page.inner_text("#skill")
    assert "Hindcasts: Brier skill 0.96" in page.inner_text("#skill")
    scored = page.locator("#record-hindcast tr", has_text="24 h M+").locator("td")
    assert [text.split()[0] for text in scored.all_inner_texts()] == ["45", "0.96", "0.00", "−3.00"]
    assert page.locator("#record-hindcast .reliability rect").count() == 2
    assert page.locator("#record-daily table").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_page_left_open_on_a_phone_says_when_it_has_expired(issued, open_page):
    page = open_page(issued, later=timedelta(hours=11), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".ended:visible").count() == 0
    page.clock.fast_forward("02:00:00")
    assert page.locator(".ended:visible").count() == 1
    assert not page.locator("#expired").is_visible()
    page.clock.fast_forward("12:00:00")
    assert page.locator("#expired").is_visible()
    assert "(25 h ago)" in page.inner_text("header")


def test_hostile_text_in_a_reply_stays_text(store, replay, open_page, monkeypatch):
    honest = replay.answer

    def answer(path, query):
        return (
            json.dumps({"status": 1, "error": HOSTILE}) if "jsoc" in path else honest(path, query)
        )

    monkeypatch.setattr(replay, "answer", answer)
    fetch_and_issue(store, replay)
    page = open_page(store)
    assert HOSTILE in page.text_content("#freshness")
    assert page.evaluate("window.hacked") is None
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert "No recent magnetic data" in page.inner_text("#freshness")
    assert page.inner_text("#fallback").startswith("Fallback forecast: no magnetic data")
    assert "synthetic" not in page.inner_text("body").lower()


def test_old_records_are_called_stale(store, replay, open_page):
    replay.nrt_delay = timedelta(hours=10)
    fetch_and_issue(store, replay)
    page = open_page(store)
    assert page.inner_text("#freshness").startswith("Stale.")
    assert page.locator(".parameter").count() == 0


def test_an_outage_does_not_read_as_a_quiet_sun(store, replay, open_page):
    replay.down = {"jsoc", "hek", "ncei", "swpc"}
    fetch_and_issue(store, replay)
    page = open_page(store)
    assert set(cells(page, "#full-disk").values()) == {"?"}
    assert page.inner_text("#headline") == "The chance of flares is unknown."
    assert "Regions unknown" in page.text_content(".disk")


def test_a_sun_without_regions_does_not_read_as_an_outage(store, replay, sun, open_page):
    faint = sun.flares.with_columns(noaa_ar=None, goes_class=pl.lit("B1.0"))
    replay.sun = replace(sun, nrt=sun.nrt.clear(), flares=faint)
    fetch_and_issue(store, replay)
    page = open_page(store)
    assert page.inner_text("#source") == "No numbered regions are on the disk."
    assert "?" not in cells(page, "#full-disk").values()
    assert page.locator(".bad").count() == 0
