"""The named features of regions and of the whole Sun.

A column added here reaches every model trained from then on. Stored models read only the names in
their cards, so a name must keep its meaning for good. NaN is unknown.
"""

import numpy as np
import polars as pl

from flarepipe.flares.catalogue import Catalogue
from flarepipe.frames import epoch_seconds
from flarepipe.inputs.delays import GAP, Delays
from flarepipe.inputs.history import region_history, sun_history
from flarepipe.parameters import SERIES


def region_features(rows: pl.DataFrame, catalogue: Catalogue) -> tuple[pl.DataFrame, pl.Series]:
    """For rows of ``issue_time``, ``series``, ``harpnum`` and ``noaa_ars``: their features, and
    whether each row's flare history is known."""
    parts, order = [], []
    for series in SERIES:  # each numbers its HARPs differently
        part = rows.with_row_index().filter(pl.col("series").fill_null(SERIES[0]) == series)
        cutoff = epoch_seconds(part["issue_time"] - GAP)
        parts.append(region_history(part, catalogue, series, cutoff))
        order.append(part["index"])
    history = pl.concat(parts)[pl.concat(order).arg_sort()]
    return history, history.to_series().is_not_nan()


def sun_features(
    issue_times: pl.Series, catalogue: Catalogue, delays: Delays
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row of features per issue time, and the columns ``has_history`` and ``full_history``."""
    history, full = sun_history(catalogue, epoch_seconds(issue_times) - 60 * delays.flare_minutes)
    known = {"has_history": history.to_series().is_not_nan(), "full_history": full}
    return history, pl.DataFrame(known)


def as_matrix(features: pl.DataFrame, names: list[str]) -> np.ndarray:
    """Rows × names, in float32."""
    return features.select(names).cast(pl.Float32).to_numpy(order="c", writable=True)
