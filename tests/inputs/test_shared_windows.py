import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.dataset.spec import DatasetSpec
from flarepipe.dataset.windows import count_records, cut_windows
from flarepipe.inputs.shared_windows import SharedWindows
from tests.making import hours, patch


@given(st.integers(0, 999), st.sampled_from([1, 5, 13]), st.sampled_from([1, 12]))
def test_they_are_the_windows_that_went_in(seed, stride_hours, observation_hours):
    rng = np.random.default_rng(seed)
    spec = DatasetSpec(parameters=("USFLUX", "R_VALUE"), observation_hours=observation_hours)
    records = pl.concat([patch(1, 0, 60), patch(2, 10, 50)])
    steps = np.repeat(rng.integers(0, 2, records.height), 40)[: records.height]
    records = records.with_columns(
        USFLUX=pl.Series(rng.random(records.height)), R_VALUE=pl.Series(steps, dtype=pl.Float32)
    ).filter(rng.random(records.height) > 0.12)
    ends = [(harp, hours(hour)) for harp in (1, 2) for hour in range(0, 62, stride_hours)]
    rows = pl.DataFrame(ends, ["harpnum", "obs_end"], orient="row").cast({"harpnum": pl.Int32})
    rows = rows.filter(count_records(records, rows, spec) >= spec.min_records)
    windows, half = cut_windows(records, rows, spec).transpose(1, 0, 2), rows.height // 2
    parts = (rows[:half], windows[:half]), (rows[half:], windows[half:])
    shared = SharedWindows.of(parts, 2, spec.steps)
    order = rng.permutation(rows.height)
    np.testing.assert_array_equal(np.asarray(shared[order]), windows[order])
    np.testing.assert_array_equal(shared.last_steps(2), windows[:, :, -2:])
    assert len(shared.slots) <= rows.height * min(5 * stride_hours, spec.steps) + 8 * spec.steps
