from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from flarepipe.flares.fetch import fetch_flares
from flarepipe.forecast.archive import latest_forecast, read_explanation
from flarepipe.forecast.explanation import FLARE_DAYS
from flarepipe.inputs.delays import GAP
from flarepipe.parameters import ALL_PARAMETERS, GROUPS
from flarepipe.sharp.fetch import fetch_recent
from flarepipe.sharp.records import read_records, write_records
from flarepipe.site import publish
from tests.issuing import fetch_and_issue

DAY = timedelta(days=1)


def regions(store, **where):
    rows = latest_forecast(store).filter(scope="region", horizon_hours=24, **where)
    return rows.drop_nulls("p_m").to_dicts()


def explained(store, rows):
    explanation = read_explanation(store, latest_forecast(store))
    return [explanation.of(row["harpnum"], row["noaa_ars"]) for row in rows]


def test_nothing_after_the_cutoff_is_shown_once_the_store_has_it(
    issued, replay, sun, set_clock, now
):
    set_clock(now + DAY)
    fetch_recent(issued, replay.settings(), now - DAY, now + DAY)
    fetch_flares(issued, replay.settings(), now - DAY, now + DAY)
    rows, cutoff = regions(issued, status="ok"), now - GAP
    evidence = explained(issued, rows)
    for row, found in zip(rows, evidence, strict=True):
        assert found.window.end <= cutoff
        record = sun.nrt.filter(harpnum=row["harpnum"], time=row["data_end"])
        assert found.window.values["USFLUX"][-1] == pytest.approx(record["USFLUX"][0], rel=1e-4)
    own = sun.flares.filter(
        pl.col("noaa_ar").is_in(rows[0]["noaa_ars"]), ~pl.col("goes_class").str.starts_with("B")
    )
    shown = {peak for peak, *_ in evidence[0].flares.peaks}
    recent = own.filter(pl.col("peak").is_between(cutoff - FLARE_DAYS * DAY, cutoff))
    assert shown >= set(recent["peak"])
    assert max(shown) <= cutoff < own["peak"].max()
    assert evidence[0].flares.gaps == []


def test_the_drivers_lead_from_one_average_region_to_each_forecast(issued):
    rows = regions(issued, status="ok")
    starts = [
        row["p_m"] / (1 - row["p_m"]) / np.prod(list(found.window.drivers.values()))
        for row, found in zip(rows, explained(issued, rows), strict=True)
        if found.flares
    ]
    assert len(starts) > 3
    assert starts == pytest.approx([starts[0]] * len(starts), rel=1e-3)
    assert sorted(sum(GROUPS.values(), ())) == sorted(ALL_PARAMETERS)


def test_a_forecast_stays_explained_after_its_records_are_revised(issued, settings, now):
    rows = regions(issued, status="ok")
    before = explained(issued, rows)
    records = read_records(issued, "nrt", now - DAY, now)
    write_records(issued, "nrt", records.with_columns(pl.col("TOTUSJH") * 2))
    assert explained(issued, rows) == before
    assert "What drives" in Path(publish(issued, settings)).read_text("utf-8")


def test_flares_raise_the_odds_of_a_region_that_had_many(issued):
    busiest = max(
        explained(issued, regions(issued, status="ok")),
        key=lambda e: len(e.flares.peaks) if e.flares else 0,
    )
    assert busiest.window.drivers["Flare history"] > 1.5


def test_records_that_came_after_an_outage_are_not_shown(store, replay, settings, now):
    replay.down = {"jsoc"}
    fetch_and_issue(store, replay)
    replay.down = set()
    fetch_recent(store, replay.settings(), now - DAY, now)
    rows = regions(store)
    assert rows
    assert not any(found and found.window for found in explained(store, rows))


def test_days_without_a_flare_list_are_gaps(store, replay, sun, now):
    known_from = now - 4 * DAY
    replay.sun = replace(
        sun, start=known_from, flares=sun.flares.filter(pl.col("start") > known_from)
    )
    replay.down = {"swpc", "hek"}
    fetch_and_issue(store, replay)
    [found] = explained(store, regions(store)[:1])
    assert found.flares.gaps == [(now - GAP - FLARE_DAYS * DAY, known_from)]
