from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.dataset.labels import eventual_numbers, label_columns, outcome
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.flares.catalogue import load_catalogue, untrusted_months
from flarepipe.flares.importing import import_flares
from flarepipe.flares.lists import ListOptions
from flarepipe.frames import epoch_seconds
from flarepipe.inputs.history import sun_history
from flarepipe.times import as_utc
from tests.making import add_flares, catalogue, hours, patch


def label(flares, *, at=0, numbers=(13600,), spec=None, **options):
    rows = pl.DataFrame(
        {"harpnum": [1], "obs_end": [hours(at)], "label_ars": [numbers and list(numbers)]},
        schema_overrides={"harpnum": pl.Int32, "label_ars": pl.List(pl.Int32)},
    )
    return label_columns(rows, catalogue(flares, **options), spec or DatasetSpec()).row(0)


@pytest.mark.parametrize(
    ("hour", "expected"), [(0, "QQ"), (0.1, "MM"), (12, "MM"), (12.1, "QM"), (24, "QM"), (25, "QQ")]
)
def test_a_flare_counts_by_its_peak_in_the_hours_after_obs_end(hour, expected):
    assert "".join(label([(hour, 1e-5, 13600)])[::2]) == expected


@given(
    st.lists(
        st.tuples(
            st.integers(-20, 40),
            st.floats(1e-8, 1e-3),
            st.sampled_from([13600, 13601, 13602, None]),
        )
    )
)
def test_the_label_is_the_strongest_flare_of_any_of_the_harps_regions(flares):
    own = [flux for hour, flux, number in flares if 0 < hour <= 12 and number in (13600, 13602)]
    assert label(flares, numbers=(13600, 13602))[1] == max(own, default=0)


def test_a_lead_time_moves_the_prediction_window():
    flares = [(1, 1e-4, 13600), (14, 2e-6, 13600)]
    assert label(flares, spec=DatasetSpec(lead_hours=3, horizons_hours=(12,))) == ("C", 2e-6)


def test_hours_that_the_catalogue_lacks_are_unknown():
    assert label([], covered=[(-9, 13, 0.0), (14, 99, 0.0)]) == ("Q", 0, None, None)
    assert label([], covered=[(0, 12, 0.0)]) == ("Q", 0, None, None)
    assert label([], covered=[(0.01, 99, 0.0)]) == (None,) * 4
    assert label([], covered=[]) == (None,) * 4
    assert label([], covered=[(-9, 5, 0.0), (5, 99, 1e-6)]) == ("Q", 0, "Q", 0)


@pytest.mark.parametrize("floor", [1e-5, 1e-5 / 0.7])
def test_a_list_of_m_and_x_flares_cannot_tell_c_from_q(floor):
    assert label([(20, 2e-5, 13600)], covered=[(-9, 99, floor)]) == (None, None, "M", 2e-5)


def test_a_window_that_reaches_into_a_poorly_attributed_month_is_unknown():
    assert label([], at=-12, untrusted=["2024-03-01"]) == ("Q", 0, None, None)
    assert label([], at=-1, untrusted=["2024-02-01"]) == (None,) * 4
    assert label([], at=0, untrusted=["2024-02-01"]) == ("Q", 0, "Q", 0)


@pytest.mark.parametrize(("harpnum", "expected"), [(1, "M"), (2, "Q")])
def test_a_flare_without_a_number_labels_the_harp_that_it_was_matched_to(harpnum, expected):
    found = catalogue([(1, 1e-5, None)])
    found = replace(found, flares=found.flares.with_columns(harpnum_definitive=1))
    rows = pl.DataFrame({"harpnum": harpnum, "label_ars": [[13600]], "obs_end": hours(0)})
    assert label_columns(rows, found, DatasetSpec())["label_12h"].item() == expected


def test_a_harp_whose_regions_are_not_recorded_is_unknown_and_one_without_any_is_quiet():
    assert label([], numbers=None)[0] is None
    assert label([(1, 1e-5, 13600)], numbers=[])[0] == "Q"


@pytest.mark.parametrize(("hour", "expected"), [(-34.2, []), (-34, [13600]), (70, [13601])])
def test_a_patch_is_labelled_through_the_number_that_it_gains_within_three_days(hour, expected):
    numbered = patch(1, 38, 60), patch(1, 61, 80, numbers=(13601,))
    records = pl.concat([patch(1, -100, 37, numbers=()), *numbered])
    rows = records.filter(pl.col("time") <= hours(hour)).tail(1)
    assert eventual_numbers(rows, records, "time").to_list() == [expected]


@pytest.mark.parametrize(
    ("neighbours", "position", "expected"),
    [(13601, "", "Q"), (0, "", None), (0, "N10W88", "Q")],
)
def test_a_major_flare_that_lost_its_number_may_be_any_regions(
    store, neighbours, position, expected
):
    sound = [(hour, "C1.0", 13601) for hour in range(1, 200, 4)]
    around = [(hour, "C1.0", neighbours) for hour in range(290, 330, 2)]
    add_flares(store, [*sound, *around, (305, "X1.0", 0, position), (306.5, "X2.0", 13602)])
    found = load_catalogue(store, "modern")
    assert untrusted_months(store, "modern") == {}
    rows = pl.DataFrame(
        {"harpnum": [1, 2], "label_ars": [[13600], [13602]], "obs_end": [hours(300)] * 2}
    )
    assert label_columns(rows, found, DatasetSpec())["label_12h"].to_list() == [expected, "X"]


def test_a_list_from_an_old_c1_knows_m_and_x_and_history_but_no_quiet_window(store):
    path = Path(store.home).with_name("old.csv")
    rows = [f"2005-03-{day:02d} 06:00,C1.0,10740" for day in range(1, 30, 2)]
    path.write_text("\n".join(["peak,class,region", *rows]))
    import_flares(store, [path], ListOptions())
    ends = pl.Series([as_utc("2005-03-20"), as_utc("2005-03-21")])
    windows = pl.DataFrame({"harpnum": 1, "label_ars": [[10740]] * 2, "obs_end": ends})

    modern, reported = (load_catalogue(store, scale) for scale in ("modern", "as-reported"))
    assert label_columns(windows, modern, DatasetSpec())["label_12h"].to_list() == [None, "C"]
    assert label_columns(windows, reported, DatasetSpec())["label_12h"].to_list() == ["Q", "C"]
    exceeded = outcome(None, modern, "definitive", epoch_seconds(ends), [12]).exceeded[:, 0]
    np.testing.assert_equal(exceeded, [[np.nan, 0, 0]] * 2)
    assert np.isfinite(sun_history(modern, epoch_seconds(ends))[0]).all()
