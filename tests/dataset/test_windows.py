from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.dataset.spec import DatasetSpec
from flarepipe.dataset.windows import (
    BEYOND_LIMB,
    count_records,
    cut_windows,
    describe_patches,
    good_records,
)
from tests.making import T0, hours, patch

SPEC = DatasetSpec(parameters=("TOTPOT", "MEANSHR"))


def random_records(seed):
    rng = np.random.default_rng(seed)
    records = pl.concat(patch(harp, -30, 30) for harp in (1, 2, 7))
    size = records.height
    records = records.with_columns(
        TOTPOT=rng.lognormal(55, 1, size).astype("f4"),
        MEANSHR=np.where(rng.random(size) < 0.05, np.nan, rng.normal(30, 5, size)).astype("f4"),
    )
    outage = rng.integers(size) + np.arange(rng.integers(90))
    return records.filter((rng.random(size) > rng.uniform(0, 0.25)) & ~np.isin(range(size), outage))


def requests(*ends):
    rows = [(harp, hours(end)) for harp in (1, 2, 7, 9) for end in ends]
    return pl.DataFrame(rows, ["harpnum", "obs_end"], orient="row").cast({"harpnum": pl.Int32})


@given(st.integers(0, 10_000), st.lists(st.integers(-45, 45), min_size=1, max_size=4))
def test_a_window_is_the_interpolation_of_its_own_records(seed, ends):
    records, rows = random_records(seed), requests(*ends)
    values, counts = cut_windows(records, rows, SPEC), count_records(records, rows, SPEC)
    for index, (harp, end) in enumerate(rows.iter_rows()):
        own = records.filter(
            pl.col("time").is_between(end - timedelta(hours=12), end, closed="right"), harpnum=harp
        )
        assert counts[index] == own.height
        for name, series in zip(SPEC.parameters, values[:, index], strict=True):
            known = own.filter(pl.col(name).is_finite())
            if known.height < 48:
                assert np.isnan(series).all()
                continue
            slots = [59 - (end - time) // timedelta(minutes=12) for time in known["time"]]
            np.testing.assert_allclose(series, np.interp(range(60), slots, known[name]), rtol=1e-6)


@given(st.integers(0, 10_000), st.sampled_from(["change", "delete"]))
def test_nothing_after_obs_end_changes_a_window(seed, what):
    records, rows = random_records(seed), requests(0)
    later = pl.col("time") > T0
    altered = records.filter(~later)
    if what == "change":
        altered = records.with_columns(
            pl.when(later).then(pl.col(name) * 9 + 1).otherwise(name).alias(name)
            for name in (*SPEC.parameters, "longitude", "noaa_ars")
        )
    np.testing.assert_array_equal(
        cut_windows(altered, rows, SPEC), cut_windows(records, rows, SPEC)
    )
    assert describe_patches(rows, altered, SPEC).equals(describe_patches(rows, records, SPEC))


@pytest.mark.parametrize(("seconds", "inside"), [(-43200, 0), (-43199, 1), (0, 1), (1, 0)])
def test_a_window_has_the_records_after_its_start_and_up_to_its_end(seconds, inside):
    record = patch(1, 0, 0).with_columns(time=T0 + timedelta(seconds=seconds))
    rows = requests(0).head(1)
    assert count_records(record, rows, SPEC).tolist() == [inside]
    described = describe_patches(rows, record, SPEC)
    assert (described["noaa_ars"].count(), described["longitude"].count()) == (inside, inside)


def test_beyond_the_limb_means_over_70_degrees_east_or_west():
    patches = pl.DataFrame({"longitude": [-70.1, -70, None, 70, 70.1]})
    assert patches.filter(BEYOND_LIMB)["longitude"].to_list() == [-70.1, 70.1]


@pytest.mark.parametrize(
    ("columns", "good"),
    [
        ({"quality": 0x11C00}, True),
        ({"quality": None, "longitude": None}, True),
        ({"MEANSHR": None}, True),
        ({"quality": 0x20}, False),
        ({"quality": 0x80000000}, False),
        ({"USFLUX": 0.0}, False),
        ({"TOTPOT": None, "MEANSHR": float("inf")}, False),
    ],
)
def test_which_records_are_good(columns, good):
    assert good_records(patch(1, 0, 0, **columns), SPEC.parameters).height == good
