from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from flarepipe.flares.coverage import union

hours = st.integers(0, 12)


@given(st.lists(st.tuples(hours, hours, st.sampled_from([0.0, 1e-6, 1e-5])), max_size=6))
def test_union_has_the_lowest_floor_at_every_instant(periods):
    joined = union(periods)
    for hour in range(13):
        floors = [floor for start, end, floor in periods if start <= hour < end]
        assert [floor for start, end, floor in joined if start <= hour < end] == sorted(floors)[:1]
    assert all(a[1] < b[0] or (a[1] == b[0] and a[2] != b[2]) for a, b in pairwise(joined))
