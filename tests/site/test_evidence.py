from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from flarepipe.flares.fetch import fetch_flares
from flarepipe.forecast.archive import latest_forecast
from flarepipe.forecast.schema import GAP
from flarepipe.model.registry import bundled_card
from flarepipe.parameters import ALL_PARAMETERS
from flarepipe.sharp.fetch import fetch_recent
from flarepipe.sharp.records import read_records, write_records
from flarepipe.site import publish
from flarepipe.site.evidence import FLARE_DAYS, find_evidence
from flarepipe.site.wording import FAMILIES
from tests.issuing import fetch_and_issue

DAY = timedelta(days=1)


def regions(store, **where):
    rows = latest_forecast(store).filter(scope="region", horizon_hours=24, **where)
    return rows.drop_nulls("p_m").to_dicts()


def test_nothing_after_the_cutoff_is_shown_once_the_store_has_it(
    issued, replay, sun, set_clock, now
):
    set_clock(now + DAY)
    fetch_recent(issued, replay.settings(), now - DAY, now + DAY)
    fetch_flares(issued, replay.settings(), now - DAY, now + DAY)
    rows, cutoff = regions(issued, status="ok"), now - GAP
    evidence = find_evidence(issued, bundled_card(), rows)
    for row, found in zip(rows, evidence, strict=True):
        assert found.window.end <= cutoff
        record = sun.nrt.filter(harpnum=row["harpnum"], time=row["data_end"])
        assert found.window.values["USFLUX"][-1] == pytest.approx(record["USFLUX"][0], rel=1e-4)
    own = sun.flares.filter(
        pl.col("noaa_ar").is_in(rows[0]["noaa_ars"]), ~pl.col("goes_class").str.starts_with("B")
    )
    shown = {peak for peak, _ in evidence[0].flares.peaks}
    recent = own.filter(pl.col("peak").is_between(cutoff - FLARE_DAYS * DAY, cutoff))
    assert shown >= set(recent["peak"])
    assert max(shown) <= cutoff < own["peak"].max()
    assert evidence[0].flares.gaps == []


def test_the_drivers_lead_from_one_average_region_to_each_forecast(issued):
    rows = regions(issued, status="ok")
    starts = [
        row["p_m"] / (1 - row["p_m"]) / np.prod(list(found.window.drivers.values()))
        for row, found in zip(rows, find_evidence(issued, bundled_card(), rows), strict=True)
    ]
    assert len(starts) > 3
    assert starts == pytest.approx([starts[0]] * len(starts), rel=1e-3)
    assert sorted(sum(FAMILIES.values(), ())) == sorted(ALL_PARAMETERS)


def test_records_that_were_revised_after_the_issue_are_not_shown(issued, settings, now):
    rows = regions(issued, status="ok")[:2]
    records = read_records(issued, "nrt", now - DAY, now).filter(harpnum=rows[0]["harpnum"])
    write_records(issued, "nrt", records.with_columns(pl.col("TOTUSJH") * 2))
    changed, same = find_evidence(issued, bundled_card(), rows)
    assert changed is None and same.window is not None
    assert "Its inputs are not shown" in Path(publish(issued, settings)).read_text("utf-8")


def test_records_that_came_after_an_outage_are_not_shown(store, replay, settings, now):
    replay.down = {"jsoc"}
    fetch_and_issue(store, replay)
    replay.down = set()
    fetch_recent(store, replay.settings(), now - DAY, now)
    rows = regions(store)
    assert rows
    assert not any(found and found.window for found in find_evidence(store, bundled_card(), rows))


def test_days_without_a_flare_list_are_gaps(store, replay, sun, now):
    known_from = now - 4 * DAY
    replay.sun = replace(
        sun, start=known_from, flares=sun.flares.filter(pl.col("start") > known_from)
    )
    replay.down = {"swpc", "hek"}
    fetch_and_issue(store, replay)
    [found] = find_evidence(store, bundled_card(), regions(store)[:1])
    assert found.flares.gaps == [(now - GAP - FLARE_DAYS * DAY, known_from)]
