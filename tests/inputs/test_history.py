import numpy as np
import polars as pl
import pytest

from flarepipe.inputs.history import region_history, sun_history
from tests.making import T0, catalogue

NOW = np.array([int(T0.timestamp())])


def history(flares, numbers=(13600,), **options):
    rows = pl.DataFrame(
        [(1, list(numbers))], {"harpnum": pl.Int32, "noaa_ars": pl.List(pl.Int32)}, orient="row"
    )
    found = region_history(rows, catalogue(flares, **options), "definitive", NOW)
    return np.expm1(found.to_numpy()).reshape(3, 4)


def test_counts_decay_and_only_the_regions_own_past_flares_count():
    flares = [(-12, 4e-6, 13600), (0, 1.6e-5, 13600), (-1, 1e-4, 13601), (0.1, 1e-4, 13600)]
    old = np.exp(-12 / np.array([12, 48, 200]))
    expected = np.column_stack([1 + old, 1 + 0 * old, 4 + 2 * old, 16 + 4 * old])
    np.testing.assert_allclose(history(flares), expected, rtol=1e-5)


def test_a_covered_region_without_flares_has_an_empty_history():
    assert not history([]).any()


@pytest.mark.parametrize(
    "case",
    [
        {"numbers": ()},
        {"covered": []},
        {"covered": [(-24, 9, 0.0)]},
        {"covered": [(-999, -24, 0.0)]},
        {"covered": [(-999, 9, 1e-5)]},
    ],
)
def test_unknown_history_is_not_zero(case):
    assert np.isnan(history([], **case)).all()


def test_poor_attribution_before_the_cutoff_hides_the_history_and_after_it_does_not():
    assert np.isnan(history([(-hour, 1e-6, None) for hour in range(20)])).all()
    assert not history([(hour, 1e-6, None) for hour in range(1, 40)]).any()


def test_numbers_that_stopped_coming_days_ago_hide_the_history_in_a_sound_month():
    sound = [(-hour, 1e-6, 13600) for hour in range(48, 600, 4)]
    assert np.isfinite(history(sound)).all()
    assert np.isnan(history(sound + [(-hour, 1e-6, None) for hour in range(0, 48, 4)])).all()


def test_a_gap_in_the_catalogue_does_not_read_as_a_lull():
    flares = [(-hour, 1e-6, 13600) for hour in range(2000)]
    whole, _ = sun_history(catalogue(flares), NOW)
    gapped, complete = sun_history(catalogue(flares, covered=[(-2000, -48, 0.0)]), NOW)
    np.testing.assert_allclose(gapped, whole, atol=0.05)
    assert not complete[0]


def test_a_flare_that_is_listed_outside_covered_time_still_counts():
    flares = [(-hour, 2e-6, 13600) for hour in range(12, 2000, 24)] + [(-5, 2e-4, 13600)]
    edited_list_down = [(-2000, -8, 0.0), (-3, 0, 0.0)]
    whole, _ = sun_history(catalogue(flares), NOW)
    gapped, _ = sun_history(catalogue(flares, covered=edited_list_down), NOW)
    np.testing.assert_allclose(gapped["flares_flux_12h"], whole["flares_flux_12h"], atol=0.01)
    np.testing.assert_allclose(history(flares, covered=edited_list_down), history(flares), 0.01)
