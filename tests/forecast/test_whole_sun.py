"""The bundled model's full disk, issued at ``T0``."""

import numpy as np
import polars as pl
import pytest

from flarepipe.forecast.issue import compute_forecast
from flarepipe.model.disk import rates_over
from flarepipe.model.family import Probabilities
from flarepipe.model.predictor import Predictor
from flarepipe.model.registry import bundled_card
from flarepipe.periods import DISK_PERIODS, Period
from flarepipe.sharp.records import write_records
from flarepipe.store import Store
from tests.making import T0, add_bulletins, add_flares, patch

STEADY = [(-hour, "C3.0", 13600) for hour in range(3, 2000, 8)]


@pytest.fixture
def forecast(tmp_path):
    """The forecast of a new store with these flares, patches and bulletins."""

    def issue(flares=STEADY, patches=(), bulletins=None, days=(-30, -1)):
        store = Store(str(tmp_path / f"store-{len(list(tmp_path.iterdir()))}"))
        if flares:
            add_flares(store, flares)
        if patches:
            write_records(store, "nrt", pl.concat(patches))
        if bulletins is not None:
            add_bulletins(store, *days, **bulletins)
        return compute_forecast(store, bundled_card(), T0)

    return issue


def disk(rows, hours=24):
    return rows.filter(scope="full_disk", horizon_hours=hours).row(0, named=True)


def test_a_flare_counts_from_fifteen_minutes_after_its_peak(forecast):
    calm, known, too_new = (
        disk(forecast(STEADY + flares), 6)["p_m"]
        for flares in ([], [(-0.25, "X1.0", 13600)], [(-0.2, "X1.0", 13600)])
    )
    assert too_new == calm < known / 1.3


def test_each_missing_source_is_named_and_the_others_still_speak(forecast):
    low, high = ({"flux": 75, "p_m": 0.01}, {"flux": 220, "p_m": 0.7})
    anywhere = [(hour, goes_class, None) for hour, goes_class, _ in STEADY]
    plain = disk(forecast(anywhere))
    assert plain["flags"] == ["no_radio_flux", "no_swpc_forecast"]
    informed = [disk(forecast(anywhere, bulletins=each)) for each in (low, high)]
    assert informed[0]["p_m"] < plain["p_m"] < informed[1]["p_m"]
    assert informed[0]["flags"] == []
    alone = [disk(forecast(flares=[], bulletins=each), 72) for each in (low, high)]
    assert alone[0]["p_m"] < 0.05 and alone[1]["p_m"] > 0.5
    assert alone[0]["status"] == "no_sharp_data+no_flare_history"


@pytest.mark.parametrize("days", [(0, 5), (-30, -4)], ids=["later", "too old"])
def test_only_a_recent_bulletin_that_was_issued_by_then_counts(forecast, days):
    assert forecast(bulletins={"flux": 220, "p_m": 0.7}, days=days).equals(forecast())


def test_two_risky_regions_give_more_than_one(forecast):
    large = patch(1, -40, 0, size=25, MEANSHR=45.0)
    second = patch(2, -40, 0, numbers=[13601], size=12, MEANSHR=45.0)
    one, two = (
        forecast(patches=each).filter(horizon_hours=24) for each in ([large], [large, second])
    )
    top, other = two.filter(scope="region")["p_m"]
    assert other > 0.05
    assert disk(two)["p_m"] > max(top + (1 - top) * other / 3, disk(one)["p_m"])


def test_a_patch_that_shares_numbers_with_two_others_does_not_hide_them(forecast):
    patches = [
        patch(harp, -40, 0, numbers=numbers, size=size)
        for harp, numbers, size in ((1, [13601], 12), (2, [13602], 12), (3, [13601, 13602], 13))
    ]
    assert disk(forecast(patches=patches))["p_m"] >= disk(forecast(patches=patches[:2]))["p_m"]


def test_regions_without_a_window_stay_within_the_whole_suns_forecast(forecast):
    storm = [(-hour, "X2.0", 13600 + hour % 2) for hour in range(20, 60, 3)]
    rows = forecast(STEADY + storm).filter(horizon_hours=24)
    unnumbered = forecast([(hour, size, None) for hour, size, _ in STEADY + storm])
    assert disk(rows)["p_x"] == pytest.approx(disk(unnumbered)["p_x"], rel=0.01)
    assert 0.05 < rows.filter(scope="region")["p_x"].max() < disk(rows)["p_x"]


def test_swpcs_forecast_counts_without_a_radio_flux(forecast):
    informed = disk(forecast(bulletins={"flux": 0, "p_m": 0.8}), 48)
    assert informed["flags"] == ["no_radio_flux"]
    assert informed["p_m"] > 1.1 * disk(forecast(), 48)["p_m"]


def test_a_region_that_is_about_to_set_counts_for_day_1_and_not_for_day_3(forecast):
    central, west = (
        forecast(patches=[patch(1, -40, 0, size=25, longitude=at)]) for at in (0.0, 68.0)
    )
    assert disk(west)["p_m"] == pytest.approx(disk(central)["p_m"])
    assert disk(west, 72)["p_m"] < 0.9 * disk(central, 72)["p_m"]


def test_a_fallback_falls_as_its_region_passes_the_limb(forecast):
    rows = (forecast(patches=[patch(1, -40, 0, longitude=at)]) for at in (-85.0, 88.0))
    east, west = (each.filter(scope="region", horizon_hours=24)["p_c"].item() for each in rows)
    assert west < 0.9 * east


def test_a_blank_sun_at_solar_minimum_is_forecast_low(forecast):
    quiet = disk(forecast([(-2500, "B1.0", None)], bulletins={"flux": 68, "p_m": 0.01}))
    assert 0.002 < quiet["p_c"] < 0.04 and quiet["p_m"] < 0.005


@pytest.fixture
def family_gives(monkeypatch):
    """Makes the model's family give each window these periods × classes."""

    def give(values):
        def predict(_, cases):
            return np.broadcast_to(values, (len(cases), 3, 3)).copy()

        monkeypatch.setattr(type(Predictor(bundled_card()).family), "predict", predict)

    return give


def test_any_family_is_put_in_order(forecast, family_gives):
    family_gives([[0.5, 0.6, 0.7], [0.4, 0.3, 0.2], [0.9, 0.8, 0.1]])
    rows = forecast(patches=[patch(1, -40, 0)]).filter(pl.col("horizon_hours") <= 24)
    for _, scope in rows.group_by("scope"):
        found = scope.select("p_c", "p_m", "p_x").to_numpy()
        assert (np.diff(found, axis=0) >= 0).all() and (np.diff(found, axis=1) <= 0).all()


def test_a_window_without_a_forecast_is_no_quiet_region(forecast, family_gives):
    family_gives(np.nan)
    unnumbered = [(hour, goes_class, None) for hour, goes_class, _ in STEADY]
    alone, unforecast = (forecast(unnumbered, each) for each in ([], [patch(1, -40, 0)]))
    assert disk(unforecast)["p_m"] == disk(alone)["p_m"]


def test_rates_carry_over_to_a_users_own_periods():
    rates = np.array([1, 2, 4, 8, 16])[None, :, None] / 100
    known = Probabilities(list(DISK_PERIODS), -np.expm1(-rates))
    wanted = [Period(0, 3), Period(0, 24), Period(0, 48), Period(48, 72), Period(0, 96)]
    assert rates_over(wanted, known).ravel() * 100 == pytest.approx([0.5, 4, 12, 16, 44])
