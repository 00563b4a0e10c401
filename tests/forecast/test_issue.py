"""Forecasts of the bundled model, issued at ``T0``."""

from datetime import timedelta

import polars as pl
import pytest

from flarepipe import times
from flarepipe.errors import InputError, NotEnoughDataError
from flarepipe.flares.importing import import_flares
from flarepipe.flares.lists import ListOptions
from flarepipe.forecast.archive import read_forecasts
from flarepipe.forecast.issue import compute_forecast, issue_forecast
from flarepipe.forecast.schema import SCHEMA
from flarepipe.inputs import gather
from flarepipe.inputs.numbered import add_numbered_regions
from flarepipe.model.registry import bundled_card
from flarepipe.parameters import DEFAULT_PARAMETERS
from flarepipe.settings import Settings
from flarepipe.sharp.importing import import_sharp
from flarepipe.sharp.records import write_records
from flarepipe.store import Store
from tests.making import T0, add_flares, fill, hours, long_sun, patch

ACTIVE = [(-hour, "M1.5" if hour % 4 else "C5.0", 13600) for hour in range(3, 40, 5)]


def day_ahead(store, *patches, series="nrt", at=T0):
    """The 24-hour rows, by HARP number, with the full disk as "disk"."""
    if patches:
        write_records(store, series, pl.concat(patches))
    rows = compute_forecast(store, bundled_card(), at).filter(horizon_hours=24).to_dicts()
    return {"disk" if row["scope"] == "full_disk" else row["harpnum"]: row for row in rows}


def test_the_schema_and_its_orderings(store):
    fill(store, long_sun())
    forecast = issue_forecast(store, Settings(), T0)
    assert forecast.schema == SCHEMA
    assert forecast.equals(pl.read_parquet(f"{store.home}/forecasts/*.parquet"))
    quarter, half, whole, day2, day3 = parts = forecast.drop_nulls("p_m").partition_by(
        "horizon_hours"
    )
    assert half["scope"].to_list() == ["full_disk"] + ["region"] * (half.height - 1)
    assert set(whole["valid_end"]) == {hours(24)}
    assert pl.concat([day2, day3]).select(
        "scope", "horizon_hours", "valid_start", "valid_end"
    ).rows() == [
        ("full_disk", 48, hours(24), hours(48)),
        ("full_disk", 72, hours(48), hours(72)),
    ]
    assert forecast["data_end"].max() <= hours(-2)
    for part in parts:
        assert (
            (part["p_x"] > 0) & (part["p_x"] <= part["p_m"]) & (part["p_m"] <= part["p_c"])
        ).all()
    for name in "p_c", "p_m", "p_x":
        assert ((quarter[name] <= half[name]) & (half[name] <= whole[name])).all()
        assert whole[name][0] > whole[name][1:].max()


@pytest.mark.parametrize("hour", [0, 31, 250.5])
def test_a_hindcast_is_identical_with_and_without_later_data(store, tmp_path, hour):
    fill(store, long_sun())
    then = fill(Store(str(tmp_path / "then")), long_sun(), until=hours(hour - 0.25))
    forecasts = [issue_forecast(each, Settings(), hours(hour)) for each in (store, then)]
    assert forecasts[0].filter(status="ok").height > 4
    assert forecasts[0].equals(forecasts[1])


def test_fallbacks_are_labelled_and_follow_the_flare_history(store):
    add_flares(store, [(hour + n / 2, c, 13600 + n) for hour, c, _ in ACTIVE for n in range(5)])
    rows = day_ahead(
        store,
        patch(1, -40, 0, size=8),
        patch(2, -40, 0, numbers=[13601], longitude=80.0),
        patch(3, -6, 0, numbers=[13602]),
        patch(4, -40, -7, numbers=[13603]),
        patch(5, -40, -5, numbers=[13605]),
        patch(6, -6, 0, numbers=[]),
        patch(7, -40, -20, numbers=[13606], longitude=85.0),
    )
    assert {key: row["status"] for key, row in rows.items()} == {
        "disk": "ok",
        1: "ok",
        2: "beyond_70_degrees",
        3: "too_few_records",
        4: "stale",
        5: "ok",
        6: "too_few_records+no_flare_history",
        None: "no_sharp_data",
    }
    assert all(rows[key]["p_m"] > 0.3 for key in (1, 2, 3, 4, None))
    assert (rows[6]["p_m"], rows[None]["noaa_ars"]) == (None, [13604])


def test_without_sharp_data_the_full_disk_still_follows_the_flares(store):
    add_flares(store, [(-hour, "C3.0" if hour % 7 else "M2.0", None) for hour in range(3, 900)])
    disk = day_ahead(store)["disk"]
    assert (disk["status"], disk["data_end"]) == ("no_sharp_data", None)
    assert disk["p_m"] > 0.8
    just_back = day_ahead(store, patch(1, -5, 0, size=8))["disk"]
    assert (just_back["status"], just_back["p_m"]) == ("too_few_records", disk["p_m"])


@pytest.mark.parametrize(
    ("first_hour", "columns", "status"),
    [
        (-5, {}, "too_few_records"),
        (-40, {"longitude": 72.0}, "ok"),
        (-5, {"size": 0.1}, "ok"),
    ],
)
def test_a_large_patch_without_a_forecast_keeps_the_regions_out_of_the_full_disk(
    store, first_hour, columns, status
):
    add_flares(store, ACTIVE)
    unforecast = patch(2, first_hour, 0, numbers=[], **columns)
    rows = day_ahead(store, patch(1, -40, 0, numbers=[13601], size=2), unforecast)
    assert (rows["disk"]["status"], rows[2]["p_m"]) == (status, None)


def test_without_flares_a_large_patch_at_the_limb_leaves_the_full_disk_unknown(store):
    limb = patch(2, -40, 0, numbers=[13601], size=30, longitude=72.0)
    disk = day_ahead(store, patch(1, -40, 0), limb)["disk"]
    assert (disk["status"], disk["p_m"]) == ("too_few_records+no_flare_history", None)


def test_a_window_with_few_parameters_is_no_window(store):
    add_flares(store, ACTIVE)
    rows = day_ahead(store, patch(1, -40, 0, **dict.fromkeys(DEFAULT_PARAMETERS[:6])))
    assert (rows[1]["status"], rows["disk"]["status"]) == ("missing_parameters", "too_few_records")
    assert rows[1]["p_m"] > 0.3


def test_a_blank_sun_gets_a_low_probability(store):
    add_flares(store, [(-2000, "B1.0", None)])
    assert day_ahead(store, patch(1, -40, 0, numbers=[], size=0.05))["disk"]["p_m"] < 0.02


def test_removing_a_region_never_raises_the_full_disk(tmp_path, monkeypatch):
    def none_listed(*arguments):
        regions, _ = add_numbered_regions(*arguments)
        return regions, pl.Series([regions.is_empty()])

    monkeypatch.setattr(gather, "add_numbered_regions", none_listed)
    patches = [
        patch(1, -40, 0, size=4.0),
        patch(2, -40, 0, numbers=[], size=0.05),
        patch(3, -3, 0, numbers=[], size=0.05),
    ]
    disks = []
    for removed in range(4):
        store = Store(str(tmp_path / f"without-{removed}"))
        add_flares(store, [(-hour, "C2.0", None) for hour in range(60, 2000, 200)])
        disks.append(day_ahead(store, *patches[removed:])["disk"])
    assert [disk["status"] for disk in disks] == ["ok", "ok", "ok", "no_regions"]
    for name in "p_c", "p_m", "p_x":
        falling = [disk[name] for disk in disks]
        assert falling == sorted(falling, reverse=True)


def test_unknown_history_is_not_read_as_an_empty_one(store):
    large = {"size": 8, "MEANSHR": 45.0}
    blind = day_ahead(store, patch(1, -60, 0, **large))
    assert [row["status"] for row in blind.values()] == ["no_flare_history"] * 2

    add_flares(store, [(-2000, "B1.0", None)])
    rows = day_ahead(
        store,
        patch(2, -60, 0, numbers=[], **large),
        patch(3, -60, -10, numbers=[], **large),
        patch(3, -9.8, 0, numbers=[13601], **large),
    )
    assert rows[2]["p_m"] == pytest.approx(blind[1]["p_m"]) == rows[3]["p_m"]
    assert rows[2]["p_m"] > 1.5 * rows[1]["p_m"]
    assert rows[2]["flags"] == ["unnumbered"]


def test_an_unnumbered_patch_takes_the_number_of_the_region_at_its_position(store):
    add_flares(store, [(*flare, "N11E05") for flare in ACTIVE])
    far = patch(2, -40, 0, numbers=[], longitude=40.0)
    rows = day_ahead(store, patch(1, -40, 0, numbers=[]), far)
    assert [rows[key]["noaa_ars"] for key in rows] == [None, [13600], []]
    assert rows[1]["flags"] == ["numbered_by_position"]
    assert rows[1]["p_m"] > 3 * rows[2]["p_m"]


def test_a_region_in_two_harps_counts_once(store):
    add_flares(store, [(-30, "C2.0", 13600), (-20, "M1.0", None), (-10, "M1.0", None)])
    once = day_ahead(store, patch(1, -40, 0, size=3))["disk"]["p_m"]
    assert day_ahead(store, patch(2, -40, 0, size=3))["disk"]["p_m"] == pytest.approx(once)
    assert day_ahead(store, patch(3, -40, 0, size=3, numbers=[13601]))["disk"]["p_m"] > once * 1.1


def test_live_records_come_first_and_the_series_never_mix(store):
    assert set(day_ahead(store, patch(1, -40, 30), series="definitive")) == {"disk", 1}
    assert set(day_ahead(store, patch(9, -40, 0))) == {"disk", 9}
    assert set(day_ahead(store, at=hours(24))) == {"disk", 1}


def test_missing_and_unusual_inputs_are_flagged(store):
    row = day_ahead(store, patch(1, -40, 0, MEANJZD=8.0, SHRGT45=None))[1]
    assert sorted(row["flags"]) == ["above:MEANJZD", "missing:SHRGT45"]
    assert 0 < row["p_m"] < 1


def test_modes(store, monkeypatch):
    add_flares(store, ACTIVE)
    assert day_ahead(store)["disk"]["mode"] == "hindcast"
    assert day_ahead(store, at=times.as_utc("2013-01-01"))["disk"]["mode"] == "in_sample"
    monkeypatch.setattr(times, "now", lambda: hours(0.5))
    assert set(issue_forecast(store, Settings())["mode"]) == {"live"}
    with pytest.raises(InputError, match="in the future"):
        issue_forecast(store, Settings(), hours(1))


def test_a_hindcast_without_data_does_not_block_its_time(store):
    with pytest.raises(NotEnoughDataError, match="too few SHARP records and flares"):
        issue_forecast(store, Settings(), T0)
    add_flares(store, ACTIVE)
    assert issue_forecast(store, Settings(), T0)["p_m"][0] > 0


def test_an_issued_forecast_stands_and_says_so(store, monkeypatch, capsys):
    monkeypatch.setattr(times, "now", lambda: hours(0.5))
    with pytest.raises(NotEnoughDataError, match="too few SHARP records and flares"):
        issue_forecast(store, Settings(), T0, publish_gaps=False)
    first = issue_forecast(store, Settings(), T0)
    assert first["p_c"].is_null().all()
    add_flares(store, ACTIVE, covered=(-24 * 130, 0))
    assert "already issued" not in capsys.readouterr().err
    assert issue_forecast(store, Settings(), T0).equals(first)
    assert "already issued" in capsys.readouterr().err
    assert read_forecasts(store).equals(first)
    assert issue_forecast(store, Settings(), hours(0.5))["p_m"][0] > 0


@pytest.mark.parametrize("with_reports", [False, True])
def test_the_real_live_week(store, archive, with_reports):
    week = archive / "live-week-2026"
    import_sharp(store, list(week.glob("*.csv")), "nrt")
    if with_reports:
        import_flares(store, sorted(week.glob("*.txt")), ListOptions())
    for hour in 12, 18, 24, 30:
        rows = day_ahead(store, at=times.as_utc("2026-04-21") + timedelta(hours=hour))
        small = [rows[harp] for harp in (13454, 13455, 13465, 13470)]
        assert max(row["p_m"] for row in small) < 0.005
        assert rows[13471]["p_c"] > 0.4
        assert rows[13471]["p_m"] > 10 * max(row["p_m"] for row in small)


def test_a_speck_of_a_patch_does_not_halve_the_forecast_after_a_flare_at_the_limb(store):
    add_flares(store, [(-2000, "B1.0", None), (-1, "X3.0", None)])
    without = day_ahead(store)["disk"]
    with_speck = day_ahead(store, patch(1, -40, 0, numbers=[], size=0.01))["disk"]
    assert (with_speck["status"], with_speck["p_m"]) == ("ok", pytest.approx(without["p_m"]))
