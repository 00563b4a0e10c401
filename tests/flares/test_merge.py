from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.flares.merge import merge
from flarepipe.flares.rows import Rank, Row
from flarepipe.times import as_utc

ZERO = as_utc("2022-03-01")
DAY = 1440


def row(start, peak, end=None, *, flux=1.0, region=None, rank=Rank.LIST, **more):
    start, peak, end = (
        None if t is None else ZERO + timedelta(minutes=t) for t in (start, peak, end)
    )
    rest = {"satellite": None, "latitude": None, "longitude": None, "revised_at": None} | more
    fluxes = dict.fromkeys(["flux_reported", "flux_modern"], flux * 1e-5)
    return rank.name, Row(start, peak, end, f"M{flux}", noaa_ar=region, rank=rank, **fluxes, **rest)


def merged(*rows):
    return merge(rows, ZERO, ZERO + timedelta(days=200))


def test_each_field_comes_from_the_first_source_that_has_it():
    (flare,) = merged(
        row(0, 11, 30, flux=1.3, region=12961, rank=Rank.HEK_SSW, latitude=5.0, longitude=-9.0),
        row(0, 10, 20, flux=1.2, region=12960, rank=Rank.HEK_SWPC),
        row(0, None, None, flux=1.1, rank=Rank.FINAL_REPORT),
    ).to_dicts()
    assert (flare["goes_class"], flare["source"]) == ("M1.1", "FINAL_REPORT")
    assert (flare["peak"].minute, flare["peak_source"]) == (10, "HEK_SWPC")
    assert (flare["noaa_ar"], flare["region_source"]) == (12960, "HEK_SWPC")
    assert (flare["longitude"], flare["position_source"]) == (-9, "HEK_SSW")


@pytest.mark.parametrize(
    ("other", "count"),
    [
        (row(5, 21, 40, flux=1.1, satellite=17), 1),
        (row(0, 27, 30, rank=Rank.HEK_SSW), 1),
        (row(30, 34, 40, rank=Rank.HEK_SSW), 2),
        (row(10, 21, 30, flux=1.5, satellite=16), 2),
        (row(0, 20, 30, flux=4.0, region=12965), 2),
    ],
    ids=["second satellite", "other peak", "next flare", "same satellite", "other region"],
)
def test_what_counts_as_the_same_flare(other, count):
    assert merged(row(0, 20, 30, satellite=16, region=12960), other).height == count


def test_the_newer_revision_of_a_row_wins():
    old = row(0, 10, flux=2.0, region=12960, revised_at=ZERO)
    new = row(0, 10, flux=1.5, region=12960, revised_at=ZERO + timedelta(days=2))
    assert merged(old, new)["goes_class"].to_list() == ["M1.5"]


def test_a_missing_peak_is_estimated_and_says_so():
    assert merged(row(0, None, 20)).select("peak", "peak_source").row(0) == (
        ZERO + timedelta(minutes=10),
        "estimated",
    )


IN_USE = [row(n * 120, n * 120 + 5, region=12960 + n % 3) for n in range(8)]


def test_a_typing_error_gives_way_to_the_next_source():
    typo = row(DAY, DAY + 5, region=12691)
    assert merged(*IN_USE, typo)["noaa_ar"][-1] is None
    other = row(DAY, DAY + 5, region=12961, rank=Rank.HEK_SSW)
    assert merged(*IN_USE, typo, other)["noaa_ar"][-1] == 12961


@pytest.mark.parametrize(("gap_days", "region"), [(25, 13010), (90, 13300)])
def test_numbers_stand_after_a_gap(gap_days, region):
    later = row(gap_days * DAY, gap_days * DAY + 5, region=region)
    assert merged(*IN_USE, later)["noaa_ar"][-1] == region


def test_a_typing_error_at_the_start_costs_no_good_number():
    flares = merged(row(-60, -55, region=12691), *IN_USE)
    assert flares["noaa_ar"].null_count() == 0


rows = st.builds(
    lambda start, rise, flux, region, rank: row(
        start, start + rise, start + 2 * rise, flux=flux, region=region, rank=rank
    ),
    st.integers(0, 90),
    st.integers(1, 12),
    st.sampled_from([1.0, 1.1, 3.0]),
    st.sampled_from([None, 12960, 12961, 12000]),
    st.sampled_from(Rank),
)


@given(st.lists(rows, max_size=12), st.randoms())
def test_the_order_of_rows_changes_nothing(given_rows, random):
    assert merged(*given_rows).equals(merged(*random.sample(given_rows, len(given_rows))))


@given(st.lists(rows, max_size=12))
def test_later_flares_change_nothing(given_rows):
    later = [row(DAY + n * 120, DAY + n * 120 + 5, region=12500 + n) for n in range(20)]
    alone = merged(*given_rows)
    assert merged(*given_rows, *later).head(alone.height).equals(alone)
