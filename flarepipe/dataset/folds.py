"""Cross-validation that lets no region, or no stretch of time, lie on both sides.

Both take a dataset's ``keys()`` or a table of ``load_inputs``, and give the positions of each
fold's training and test rows, as scikit-learn's ``cv`` takes them.
"""

from datetime import timedelta

import numpy as np
import polars as pl
from sklearn.model_selection import GroupKFold

from flarepipe.dataset.splits import region_groups
from flarepipe.errors import InputError

Fold = tuple[np.ndarray, np.ndarray]


def folds_by_region(keys: pl.DataFrame, *, count: int = 5, seed: int = 0) -> list[Fold]:
    """Random folds of whole regions. HARPs that share a NOAA number stay together."""
    groups = _regions(keys)
    if (groups < 0).any():
        raise InputError("Folds by region need each row's region. Use folds_by_year for the disk.")
    if not 2 <= count <= (regions := len(np.unique(groups))):
        raise InputError(f"{regions:,} regions cannot make {count} folds.")
    return list(GroupKFold(count, shuffle=True, random_state=seed).split(groups, groups=groups))


def folds_by_year(keys: pl.DataFrame, *, earlier_only: bool = False) -> list[Fold]:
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
    if not isinstance(keys, pl.DataFrame) or {"issue_time", "harpnum", "noaa_ars"} - {
        *keys.columns
    }:
        raise InputError("Folds need a dataset's keys(), or a whole table of load_inputs.")
    harpnum = pl.coalesce("harpnum", -pl.col("noaa_ars").list.first(), 0)
    rows = keys.select(harpnum, label_ars="noaa_ars")
    return np.where(rows["harpnum"].to_numpy() == 0, -1, region_groups(rows))
