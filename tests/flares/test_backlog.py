from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from flarepipe.flares.catalogue import load_catalogue, untrusted_months
from flarepipe.flares.fetch import fetch_flares
from flarepipe.replay import synthetic_sun
from flarepipe.store import Store
from flarepipe.times import as_utc

DAY = timedelta(days=1)
START, NOW = as_utc("2024-01-01"), as_utc("2024-03-01T00:01")
FIELDS = ["start", "peak", "end", "goes_class", "noaa_ar"]


@pytest.fixture(scope="module")
def sun():
    return synthetic_sun(days=82)


@pytest.fixture
def fetch(replay, set_clock):
    """Fetches into a store, and returns the days whose reports were asked for."""

    def fetch(store, end=NOW, now=NOW, for_forecast=True):
        set_clock(now)
        replay.requests.clear()
        settings = replay.settings(request_attempts=1)
        fetch_flares(store, settings, START, end, for_forecast=for_forecast)
        return {as_utc(path[-18:-10]) for service, path in replay.requests if service == "ncei"}

    return fetch


def test_a_first_forecast_has_its_flares_from_few_reports_and_later_ones_catch_up(
    store, tmp_path, fetch
):
    other = Store(str(tmp_path / "whole"))
    assert len(fetch(other, for_forecast=False)) == 60
    whole = load_catalogue(other, "modern")

    assert len(fetch(store)) <= 16
    first = load_catalogue(store, "modern")
    # HEK names no satellite, so two flares at the same minute can pass for one.
    seen, listed = (set(catalogue.flares[FIELDS].rows()) for catalogue in (first, whole))
    assert seen <= listed and len(seen) >= 0.99 * len(listed)
    assert first.coverage.equals(whole.coverage)

    for _ in range(4):
        fetch(store)
    assert load_catalogue(store, "modern").flares.equals(whole.flares)


@pytest.mark.parametrize(
    ("down", "needed"), [("hek", (START, NOW - 31 * DAY)), ("swpc", (NOW - 29 * DAY, NOW - DAY))]
)
def test_reports_are_not_put_off_for_days_that_no_list_as_good_covers(
    store, replay, fetch, down, needed
):
    replay.down = {down}
    assert set(pl.datetime_range(*needed, "1d", eager=True).dt.truncate("1d")) <= fetch(store)


def test_reports_are_not_put_off_where_hek_alone_would_leave_a_month_without_labels(
    store, replay, sun, fetch, monkeypatch
):
    answer, replay.blank_hek_regions = replay.answer, True
    regionless = replace(replay, sun=replace(sun, flares=sun.flares.with_columns(noaa_ar=None)))
    monkeypatch.setattr(
        replay, "answer", lambda p, q: (regionless.answer if "hek" in p else answer)(p, q)
    )
    assert START in fetch(store) and not untrusted_months(store, "modern")


def test_the_reports_of_an_outage_are_fetched_at_once(store, fetch):
    fetch(store)
    later = NOW + 20 * DAY
    assert len([day for day in fetch(store, later, later) if day > NOW - DAY]) == 20
