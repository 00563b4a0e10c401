"""The page, as headless Chromium shows it."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from flarepipe import times
from flarepipe.forecast.archive import latest_forecast, read_explanation, read_forecasts
from flarepipe.sharp.records import newest_time
from flarepipe.site import publish
from flarepipe.store import Store
from flarepipe.swpc.bulletins import read_bulletins
from flarepipe.swpc.latest import LATEST_FLARE
from flarepipe.swpc.regions import read_swpc_regions
from tests.issuing import fetch_and_issue
from tests.processes import flarepipe

HOSTILE = "</nav></p><script>window.hacked=1</script><img src=x onerror=window.hacked=1>{{ 7*7 }}"
PHONE, DESK, DAY = 320, 1280, timedelta(days=1)
#: The labels of charts that lie on another label, or outside the page.
COLLISIONS = """() => [...document.querySelectorAll(".plot > svg, .disk svg")].flatMap(chart => {
  const labels = [...chart.querySelectorAll("text")].map(t => [t, t.getBoundingClientRect()]);
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
  return labels.filter(([text, box]) => box.left < 0 || box.right > innerWidth
    || labels.some(([other, its]) => other != text && meet(box, its))).map(([t]) => t.textContent);
})"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        # No host name resolves, so not even the browser's own services are reached.
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)


@pytest.fixture
def show(browser):
    """Opens a store's page at a time. Any console message or request for more fails the test."""
    contexts, faults = [], []

    def open_it(store, time, *, width=DESK, scripts=True):
        size = {"width": width, "height": 800}
        contexts.append(browser.new_context(viewport=size, java_script_enabled=scripts))
        page = contexts[-1].new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda asked: asked.is_navigation_request() or faults.append(asked.url))
        if scripts:
            page.clock.install(time=time)
        page.goto(Path(store.site.location("index.html")).as_uri())
        return page

    yield open_it
    for context in contexts:
        context.close()
    assert not faults


def assert_readable(page, width, theme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=theme)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(COLLISIONS) == []
    found = Axe().run(page)
    assert not found.violations_count, found.generate_report()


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


def details_of(page, row):
    return page.get_attribute(f'tr[data-region="{name(row)}"] a', "href")


@pytest.mark.parametrize("scene", ["busy", "blank", "outage"])
def test_it_is_accessible_and_fits_a_phone_and_a_desk(scenes, show, scene):
    page = show(*scenes[scene])
    assert_readable(page, PHONE, "dark")
    assert_readable(page, DESK, "light")


@pytest.mark.slow
@pytest.mark.parametrize("scene", ["busy", "blank", "outage", "record", "demo"])
def test_so_it_is_with_all_unfolded_and_in_the_archive(scenes, show, scene, monkeypatch):
    if scene == "demo":
        monkeypatch.delenv("PREFECT_API_URL")
        result = flarepipe("demo", "--start", "2024-01-01", "--end", "2024-01-15")
        assert result.returncode == 0, result.stderr
        page = show(Store(str(next(Path("flarepipe-demo").iterdir()))), times.now())
        assert page.locator(".banner.synthetic").is_visible()
    else:
        page = show(*scenes[scene])
    page.eval_on_selector_all("details", "all => all.forEach(details => details.open = true)")
    for _ in "the forecast", "the archive":
        assert_readable(page, PHONE, "light")
        assert_readable(page, DESK, "dark")
        page.click('nav a[href="archive.html"]')


def test_the_page_has_the_numbers_of_the_parquet_file(scenes, show):
    store, now = scenes["daily"]
    page, latest = show(store, now), store.site.read_frame("latest.parquet")
    assert page.inner_text("#kind") == "Daily forecast"
    assert latest.height > 10
    for row in latest.to_dicts():
        shown = cells(page, "#full-disk" if row["scope"] == "full_disk" else details_of(page, row))
        for letter in "cmx":
            assert_shows(shown[f"{row['horizon_hours']}{letter}"], row[f"p_{letter}"])

    disk = read_forecasts(store).filter(scope="full_disk", horizon_hours=24)
    before, today = (round(100 * p) for p in disk["p_m"].tail(2))
    arrow = "▲" if today > before else "▼"
    assert page.inner_text('[data-p="24m"] + .change') == f"{arrow} {abs(today - before)}"
    assert f"from {before}% to {today}% since the issue of 29 Jan" in page.inner_text("#change")
    assert read_explanation(store, latest).change.text("m") in page.inner_text("#change")

    regions = latest.filter(scope="region", horizon_hours=24).drop_nulls("p_m")
    first = regions.sort("p_m").row(-1, named=True)
    assert page.inner_text("#source").startswith(name(first))
    assert page.get_attribute("tr[data-region]", "data-region") == name(first)
    for row in regions.to_dicts():
        assert_shows(cells(page, f'tr[data-region="{name(row)}"]')["24m"], row["p_m"])
        spot = page.locator(f'circle[data-region="{name(row)}"]')
        assert (float(spot.get_attribute("cx")) < 0) == (row["longitude"] < 0)  # east is left
        assert (float(spot.get_attribute("cy")) < 0) == (row["latitude"] > 0)
    fallbacks = latest.filter(pl.col("status") != "ok", scope="region", horizon_hours=24)
    assert page.locator("tr.fallback .tag").count() == fallbacks.height > 0
    assert "too few to tell against SWPC (2 scored)" in page.inner_text("#skill")
    assert page.title().startswith("SYNTHETIC")


def test_swpcs_figures_stand_beside_ours_only_for_the_same_period(scenes, show):
    store, now = scenes["daily"]
    page = show(store, now)
    bulletin = read_bulletins(store, now - DAY, now).row(0, named=True)
    shown = page.locator('[data-swpc$="m"]').all_inner_texts()
    assert shown == [f"SWPC {bulletin[f'p_m_day{day}']:.0%}" for day in (1, 2, 3)]

    top = page.locator("tr[data-region]").first
    listed = read_swpc_regions(store, now - DAY, now)
    official = listed.filter(noaa_ar=int(top.get_attribute("data-region"))).row(0, named=True)
    expected = " / ".join(f"{official[f'p_{letter}']:.0%}" for letter in "cmx")
    assert top.locator(".swpc").inner_text() == expected
    assert top.locator(".classes").inner_text().startswith(f"{official['mcintosh']} β")
    assert f"{official['c_flares']} C" in top.locator(".counts").inner_text()
    assert "30 Jan, which is the same period" in page.inner_text("#regions")

    page = show(*scenes["busy"])
    assert page.inner_text("#kind") == "Update"
    assert page.locator("[data-swpc]").count() == 0
    assert "not the periods above" in page.inner_text("#swpc-days")
    assert "Day 3" in page.inner_text("#full-disk")
    assert page.locator("#swpc-days th[scope=row]").count() == 3
    assert "not the period of our 24 hours" in page.inner_text("#regions")


def test_a_flare_in_progress_is_announced_above_the_forecast_that_lacks_it(scenes, show):
    store, now = scenes["busy"]
    page, flare = show(store, now), LATEST_FLARE.read(store)
    text = page.inner_text("#latest-flare.alarm")
    assert text.startswith("Flare in progress") and "too late for this forecast" in text
    assert f"peaked at {flare.goes_class} at {flare.peak:%H:%M}" in text
    assert f"strongest {flare.goes_class} at" in page.inner_text("#last-day")
    flux, ours = (page.locator(f"path.{name}").bounding_box() for name in ("flux", "chance-m"))
    assert flux["width"] > DESK / 2
    assert ours["x"] + ours["width"] > flux["x"] + flux["width"]


def test_without_scripts_a_click_opens_a_region_and_a_key_opens_its_values(scenes, show):
    store, now = scenes["daily"]
    page = show(store, now, scripts=False)
    rows = latest_forecast(store).filter(scope="region", horizon_hours=24, status="ok")
    rows = rows.filter(pl.col("noaa_ars").list.len() > 0).sort("p_m").to_dicts()
    assert len(rows) > 3
    links = f'circle[data-region="{name(rows[0])}"]', f'tr[data-region="{name(rows[1])}"] a'
    for row, link in zip(rows, links, strict=False):
        details = page.locator(details_of(page, row))
        assert not details.is_visible()
        page.locator(link).first.click()
        assert details.locator(".driver").first.is_visible()
        assert "rose and fell together" in details.inner_text()
    values = details.locator(".history .values")
    values.locator("summary").press("Enter")
    assert_shows(values.locator("td").first.inner_text(), row["p_m"])


def test_warnings_and_keys_survive_a_printer_that_drops_backgrounds(scenes, show):
    page = show(*scenes["outage"])
    page.emulate_media(media="print", color_scheme="dark")

    def style(selector, name):
        return page.eval_on_selector(selector, f"element => getComputedStyle(element).{name}")

    for warning in ".banner.synthetic", "#fallback", ".tag":
        assert style(warning, "color") == style(warning, "borderTopColor") == "rgb(0, 0, 0)"
    assert style(".disk .swatch", "printColorAdjust") == "exact"
    assert style("body", "backgroundColor") == "rgb(255, 255, 255)"


def test_a_page_left_open_says_when_it_has_expired(scenes, show):
    store, now = scenes["daily"]
    page = show(store, now + timedelta(hours=5), width=PHONE)
    assert page.locator(".ended:visible").count() == 0
    page.clock.fast_forward("08:00:00")
    assert page.locator("tr", has_text="12 hours").locator(".ended").is_visible()
    assert not page.locator("#expired").is_visible()
    page.clock.fast_forward("12:00:00")
    assert page.locator("#expired").is_visible()
    assert "(25 h ago)" in page.inner_text("header")


def test_an_outage_says_what_the_figures_rest_on_and_since_when(scenes, show):
    store, now = scenes["outage"]
    page = show(store, now)
    text = page.inner_text("#fallback")
    assert f"from JSOC since {newest_time(store, 'nrt'):%Y-%m-%d %H:%M} UTC" in text
    assert "so these figures rest on the flares that are listed, the radio flux and SWPC" in text
    assert "Failing: JSOC" in page.inner_text("#freshness")


def test_a_sun_without_regions_does_not_read_as_an_outage(scenes, show):
    page = show(*scenes["blank"])
    assert page.inner_text("#source") == "No numbered regions are on the disk."
    assert "?" not in cells(page, "#full-disk").values()
    assert page.locator(".bad").count() == 0
    assert "JSOC" not in page.inner_text("main")
    assert "synthetic" not in page.inner_text("body").lower()


def test_with_every_service_down_the_sun_is_not_quiet_and_hostile_text_stays_text(
    store, replay, settings, show, now, monkeypatch
):
    replay.down = {"hek", "ncei", "swpc"}
    monkeypatch.setattr(replay, "answer", lambda *_: json.dumps({"status": 1, "error": HOSTILE}))
    fetch_and_issue(store, replay)
    publish(store, settings)
    page = show(store, now)
    assert HOSTILE in page.text_content("#freshness")
    assert page.evaluate("window.hacked") is None
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert set(cells(page, "#full-disk").values()) == {"?"}
    assert page.inner_text("#headline") == "The chance of flares is unknown."
    assert "Regions unknown" in page.text_content(".disk")
    assert "flare lists are incomplete" in page.inner_text("#last-day")
    assert b"does not mean that the Sun is quiet" in b" ".join(
        store.site.read("latest.txt", bytes).split()
    )
