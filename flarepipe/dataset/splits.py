"""Splits and folds of rows that let no region, or no stretch of time, lie on both sides.

The folds take a dataset's ``keys()`` or a table of ``load_inputs``, and give the positions of each
fold's training and test rows, as scikit-learn's ``cv`` takes them.
"""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from flarepipe.errors import InputError

TrainAndTest = tuple[np.ndarray, np.ndarray]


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


def folds_by_region(keys: pl.DataFrame, *, count: int = 5, seed: int = 0) -> list[TrainAndTest]:
    """Random folds of whole regions. HARPs that share a NOAA number stay together."""
    from sklearn.model_selection import GroupKFold  # slow to import

    if ((groups := _regions(keys)) < 0).any():
        raise InputError("Folds by region need each row's region. Use folds_by_year for the disk.")
    if not 2 <= count <= (regions := len(np.unique(groups))):
        raise InputError(f"{regions:,} regions cannot make {count} folds.")
    return list(GroupKFold(count, shuffle=True, random_state=seed).split(groups, groups=groups))


def folds_by_year(keys: pl.DataFrame, *, earlier_only: bool = False) -> list[TrainAndTest]:
    """Each year is tested in turn, after training on the other years or only on the earlier ones.

    Training leaves out the regions of that year, and the rows whose periods overlap its own.
    """
    groups, issued = _regions(keys), pl.col("issue_time")
    if keys["issue_time"].has_nulls():
        raise InputError("Folds by year need each row's time.")
    reach = timedelta(hours=keys.select(pl.max("horizon_hours")).item() or 0)
    years, folds = keys["issue_time"].dt.year().to_numpy(), []
    for year in np.unique(years):
        test = years == year
        first, last = keys.filter(test).select(issued.min(), last=issued.max()).row(0)
        apart = (issued <= first - reach) | ((issued >= last + reach) & (not earlier_only))
        shared = np.isin(groups, groups[test]) & (groups >= 0)
        if (train := keys.select(apart).to_series().to_numpy() & ~shared).any():
            folds.append((np.flatnonzero(train), np.flatnonzero(test)))
    if not folds:
        raise InputError("Folds by year need rows from two years or more.")
    return folds


def _regions(keys: pl.DataFrame) -> np.ndarray:
    """A number for each row's region, or -1 if it has none."""
    needed = "issue_time", "harpnum", "noaa_ars"
    if not (isinstance(keys, pl.DataFrame) and all(name in keys for name in needed)):
        raise InputError("Folds need a dataset's keys(), or a whole table of load_inputs.")
    harpnum = pl.coalesce("harpnum", -pl.col("noaa_ars").list.first(), 0)
    rows = keys.select(harpnum, label_ars="noaa_ars")
    return np.where(rows["harpnum"].to_numpy() == 0, -1, region_groups(rows))
