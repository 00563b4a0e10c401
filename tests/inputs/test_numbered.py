import json
from datetime import timedelta

import pytest

from flarepipe.dataset.spec import DatasetSpec
from flarepipe.inputs.gather import gather
from flarepipe.sharp.fetched import FetchedDay, FetchedDays
from flarepipe.sharp.records import write_records
from flarepipe.sources.outcomes import OUTCOMES
from flarepipe.swpc.regions import fetch_swpc_regions
from tests.making import T0, add_flares, hours, patch

DAY = timedelta(days=1)


@pytest.fixture
def fetch(store, replay, set_clock, monkeypatch):
    """JSOC answers without records, and SWPC lists one region on the days before ``T0``."""

    def at(now, days_ago, *, west=10):
        set_clock(now)
        region = {"region": 3600, "latitude": 10, "longitude": -west}
        rows = [region | {"observed_date": f"{T0 - n * DAY:%F}"} for n in days_ago]
        monkeypatch.setattr(replay, "answer", lambda *_: json.dumps(rows))
        fetch_swpc_regions(store, replay.settings())
        for day in now - DAY, now:
            FetchedDays(store, "nrt").record({day.date(): FetchedDay(0, settled=False)})

    return at


def fallback(store, at=T0):
    return gather(store, DatasetSpec(), [at]).issues["fallback"].item()


@pytest.mark.parametrize(
    ("days_ago", "west", "blank"),
    [
        pytest.param(range(5, 35), 80, False, id="frozen, so old days stay"),
        pytest.param(range(5, 12), 10, False, id="frozen with a region mid-disk"),
        pytest.param(range(5, 30), 10, True, id="old days are dropped"),
        pytest.param(range(5, 12), 80, True, id="the last region set"),
        pytest.param([], 0, True, id="blank for a month"),
    ],
)
def test_a_list_without_a_date_tells_frozen_from_blank(store, fetch, days_ago, west, blank):
    fetch(T0, days_ago, west=west)
    assert fallback(store) == ("no_regions" if blank else "no_sharp_data")
    health = OUTCOMES.read(store)["SWPC regions"]
    assert not health.failing if blank else "seems frozen" in health.message


def test_a_list_that_freezes_is_no_blank_sun_at_any_hour(store, fetch):
    for hour in range(23, 24 * 5, 12):
        fetch(hours(hour), range(29))
        assert fallback(store, hours(hour)) == "no_sharp_data"


def test_later_fetches_do_not_change_a_past_status(store, fetch):
    fetch(T0, [])
    for later in hours(72), hours(240):
        fetch(later, [])
    assert fallback(store) == "no_regions"
    assert fallback(store, hours(60)) == "no_sharp_data"


def test_a_number_over_19999_is_one_region_with_its_flares(store):
    write_records(store, "nrt", patch(1, -30, 0, numbers=(20003,)))
    add_flares(store, [(-5, "M1.0", "0003", "N10W00")])
    inputs = gather(store, DatasetSpec(), [T0])
    assert inputs.regions["noaa_ars"].to_list() == [[20003]]
    assert inputs.region_features["flares_count_12h"][0] > 0


def test_a_flare_ends_a_blank_sun_as_soon_as_the_whole_sun_counts_it(store, fetch):
    fetch(T0, [])
    add_flares(store, [(-0.1, "M8.0", None)])
    assert [fallback(store, hours(h)) for h in (0, 0.2)] == ["no_regions", "no_sharp_data"]


def test_a_region_stays_known_when_its_placeholder_is_replaced(
    store, replay, set_clock, monkeypatch
):
    def row(number, days_ago, percent):
        chances = {f"{letter}_flare_probability": percent for letter in "cmx"}
        place = {"latitude": 10, "longitude": 0, "observed_date": f"{T0 - days_ago * DAY:%F}"}
        return {"region": number, **place, **chances}

    # Today's rows are placeholders at first. The plage's stays one, and so is not fetched anew.
    for now, percent in (hours(-6), 0), (T0, 40):
        set_clock(now)
        rows = [row(3600, 2, 40), row(3601, 2, 0), row(3600, 1, percent), row(3601, 1, 0)]
        rows.append(row(3602, 1, percent))  # numbered today
        monkeypatch.setattr(replay, "answer", lambda *_, rows=rows: json.dumps(rows))
        fetch_swpc_regions(store, replay.settings())
    regions = gather(store, DatasetSpec(), [hours(-3), T0]).regions
    assert regions["noaa_ars"].to_list() == [[13600], [13601], [13602]] * 2


def test_a_days_list_joins_yesterdays_until_it_is_finished(store, replay, set_clock, monkeypatch):
    set_clock(hours(-6))
    days = {3600: T0 - 2 * DAY, 3601: T0 - DAY}
    rows = [
        {"region": n, "latitude": 10, "longitude": 0, "observed_date": f"{day:%F}"}
        for n, day in days.items()
    ]
    monkeypatch.setattr(replay, "answer", lambda *_: json.dumps(rows))
    fetch_swpc_regions(store, replay.settings())
    regions = gather(store, DatasetSpec(), [hours(-5), T0, hours(3)]).regions
    assert regions["noaa_ars"].list.first().to_list() == [13600, 13600, 13601, 13601]
