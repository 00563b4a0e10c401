"""Splits of a dataset's rows that let nothing leak from one side to the other."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def region_groups(rows: pl.DataFrame) -> np.ndarray:
    """A number per row, equal for HARPs that are linked through a shared NOAA region."""
    harps, harp_of_row = np.unique(rows["harpnum"].to_numpy(), return_inverse=True)
    links = rows.select("harpnum", "label_ars").unique().explode("label_ars", empty_as_null=False)
    links = links.drop_nulls()
    numbers, number = np.unique(links["label_ars"].to_numpy(), return_inverse=True)
    harp = np.searchsorted(harps, links["harpnum"].to_numpy())
    size = len(harps) + len(numbers)
    graph = coo_array((np.ones(len(harp)), (harp, len(harps) + number)), shape=(size, size))
    return connected_components(graph, directed=False)[1][harp_of_row]


def split_by_time(
    rows: pl.DataFrame, boundary: datetime, *, reach_hours: int
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the earlier and the later rows.

    Earlier rows have prediction windows that end by the boundary; later rows end at or after it.
    A region seen on both sides stays with the earlier one and is dropped from the later.
    """
    earlier = (rows["obs_end"] <= boundary - timedelta(hours=reach_hours)).to_numpy()
    groups = region_groups(rows)
    later = (rows["obs_end"] >= boundary).to_numpy() & ~np.isin(groups, groups[earlier])
    return earlier, later


def split_by_region(
    rows: pl.DataFrame, *, test_share: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of two random sets of whole regions; the second has ``test_share`` of them."""
    groups = region_groups(rows)
    shuffled = np.random.default_rng(seed).permutation(np.unique(groups))
    test = np.isin(groups, shuffled[: round(len(shuffled) * test_share)])
    return ~test, test
