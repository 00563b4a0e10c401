"""The named features of regions and of the whole Sun.

A column added here reaches every model trained from then on. Stored models read only the names in
their cards, so a name must keep its meaning for good. NaN is unknown.
"""

import numpy as np
import polars as pl

from flarepipe.dataset.windows import LIMB_DEGREES
from flarepipe.flares.catalogue import Catalogue
from flarepipe.frames import epoch_seconds
from flarepipe.geometry import DEGREES_PER_DAY
from flarepipe.inputs.bulletins import BULLETIN_DAYS, radio_flux, swpc_forecast
from flarepipe.inputs.delays import GAP, Delays
from flarepipe.inputs.history import format1_sun_history, region_history, sun_history
from flarepipe.inputs.status import Status
from flarepipe.parameters import SERIES
from flarepipe.settings import FluxScale
from flarepipe.store import Store
from flarepipe.swpc.bulletins import read_bulletins
from flarepipe.times import DAY_SECONDS, SECOND

#: Features that are still made for stored models, and that new ones do not read.
RETIRED = "^c1_flares_.*$"
#: Region features that are 0 wherever there is a window.
FALLBACK_ONLY = ["limb_days", "unplaced"]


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


def fallback_features(rows: pl.DataFrame) -> pl.DataFrame:
    """What the lack of a window says about a region.

    ``limb_days`` is the time since it passed 70° west. Where records have no positions, a patch
    that went stale while others did not is taken to have passed it then. ``unplaced`` marks a
    region that has neither a patch nor a position while others have windows.
    """
    others_seen = pl.col("fallback").is_null().any().over("issue_time")
    stale_days = (pl.col("issue_time") - GAP - pl.col("data_end")).dt.total_seconds() / DAY_SECONDS
    is_lost = others_seen & (pl.col("fallback") == Status.STALE.value)
    turned_days = pl.when(is_lost | pl.col("harpnum").is_null()).then(stale_days).fill_null(0)
    days = pl.coalesce((pl.col("longitude") - LIMB_DEGREES) / DEGREES_PER_DAY, 0) + turned_days
    return rows.select(
        limb_days=days.clip(0, 2).cast(pl.Float32),
        unplaced=(others_seen & pl.col("harpnum").is_null() & pl.col("longitude").is_null()),
    ).cast(pl.Float32)


def days_until_setting(rows: pl.DataFrame, features: pl.DataFrame) -> np.ndarray:
    """Until each region passes the west limb; infinite where that cannot be told."""
    limb_days = features["limb_days"].to_numpy()
    longitude = np.where(
        limb_days > 0, LIMB_DEGREES + limb_days * DEGREES_PER_DAY, rows["longitude"].to_numpy()
    )
    return np.nan_to_num((90 - longitude) / DEGREES_PER_DAY, nan=np.inf)


def sun_features(
    store: Store, issue_times: pl.Series, catalogue: Catalogue, scale: FluxScale, delays: Delays
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row of features for each of the ascending issue times, and a row that says what is known:
    ``has_history``, ``full_history``, ``has_radio`` and ``has_swpc``.

    A name that starts with ``radio_`` or ``swpc_`` is left out of the regressions that do without
    that source.
    """
    cutoff = epoch_seconds(issue_times) - 60 * delays.flare_minutes
    history, full = sun_history(catalogue, cutoff, scale)
    bulletins = read_bulletins(store, issue_times[0] - BULLETIN_DAYS, issue_times[-1] + SECOND)
    radio, swpc = radio_flux(bulletins, issue_times), swpc_forecast(bulletins, issue_times, scale)
    groups = {"has_history": history, "has_radio": radio, "has_swpc": swpc}
    known = {name: group.to_series().is_not_nan() for name, group in groups.items()}
    features = history.hstack(radio).hstack(swpc).hstack(format1_sun_history(catalogue, cutoff))
    return features, pl.DataFrame(known | {"full_history": full})


def as_matrix(features: pl.DataFrame, names: list[str]) -> np.ndarray:
    """Rows × names, in float32."""
    return features.select(names).cast(pl.Float32).to_numpy(order="c", writable=True)
