from datetime import timedelta

import polars as pl

from flarepipe.forecast.schema import SCHEMA
from flarepipe.frames import conform
from flarepipe.swpc import regions
from flarepipe.swpc.bulletins import write_bulletins
from flarepipe.times import as_utc
from flarepipe.verification.swpc import SWPC_COLUMNS, add_swpc


def rows(*specs, flux_scale="modern"):
    """From ``(issue time, first hour, last hour[, region numbers])``."""
    found = [
        {
            "issue_time": as_utc(issued),
            "valid_start": as_utc(issued) + timedelta(hours=first),
            "valid_end": as_utc(issued) + timedelta(hours=last),
            "horizon_hours": last,
            "scope": "region" if numbers else "full_disk",
            "noaa_ars": numbers[0] if numbers else None,
            "flux_scale": flux_scale,
        }
        for issued, first, last, *numbers in specs
    ]
    return conform(pl.DataFrame(found), SCHEMA)


def bulletin(day, *p_m):
    days = {f"p_m_day{n}": p for n, p in enumerate(p_m, 1)}
    return pl.DataFrame([{"issued": as_utc(f"{day}T22:00"), "p_x_day1": 0.01} | days])


def test_the_full_disk_gets_the_bulletin_of_the_evening_before(store):
    issued = pl.concat(
        [bulletin("2022-02-28", 0.4, 0.3, 0.2), bulletin("2022-03-01", 0.9, 0.8, 0.7)]
    )
    write_bulletins(store, issued, replace=True)
    ours = rows(
        ("2022-03-01", 48, 72),
        ("2022-03-01", 0, 24),
        ("2022-03-01", 24, 48),
        ("2022-03-02", 0, 24),
        ("2022-03-01", 0, 12),
        ("2022-03-01", 0, 48),  # two days as one period
        ("2022-03-01T06:00", 0, 24),
        ("2022-03-03", 0, 24),
        ("2022-03-01", 0, 24, [12950]),
    )
    found = add_swpc(store, ours)
    assert found["swpc_p_m"].to_list() == [0.2, 0.4, 0.3, 0.9, *[None] * 5]
    assert found.select(SWPC_COLUMNS).row(1) == (None, 0.4, 0.01)
    assert found.drop(SWPC_COLUMNS).equals(ours)
    assert add_swpc(store, found).equals(found)
    assert add_swpc(store, ours.clear()).schema == found.schema


def test_a_patch_gets_the_chance_that_any_of_its_regions_flares(store):
    listed = pl.DataFrame(
        {
            "noaa_ar": [12950, 12951, 12952, 12950],
            "observed_date": [as_utc("2022-02-28")] * 3 + [as_utc("2022-03-01")],
            "p_m": [0.5, 0.2, None, 0.9],
        }
    )
    for (day,), month in listed.group_by("observed_date"):
        store.swpc_regions.write_frame(f"{day:%Y-%m}.parquet", conform(month, regions.SCHEMA))
    numbers = [12950], [12950, 12951, 12952], [12952], [12999], []
    ours = rows(*(("2022-03-01", 0, 24, n) for n in numbers), ("2022-03-01", 0, 12, [12950]))
    assert add_swpc(store, ours)["swpc_p_m"].to_list() == [0.5, 0.6, None, None, None, None]


def test_forecasts_of_the_old_flux_scale_stand_only_beside_rows_as_reported(store):
    write_bulletins(store, bulletin("2014-10-23", 0.85), replace=True)
    for scale, expected in ("modern", None), ("as-reported", 0.85):
        ours = rows(("2014-10-24", 0, 24), flux_scale=scale)
        assert add_swpc(store, ours)["swpc_p_m"].to_list() == [expected]
