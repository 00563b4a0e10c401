"""The one windowing function, shared by datasets, live forecasts and backtests.

Slots are counted on the UTC clock, and a record belongs to the first slot that ends at or after
it. JSOC's 00:00 TAI record, observed at 23:59:23 UTC, is thus the last of a window that ends at
00:00 UTC, and no window holds anything observed after its ``obs_end``.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from flarepipe.dataset.spec import SLOT_SECONDS, DatasetSpec
from flarepipe.frames import UTC_TIME
from flarepipe.parameters import SHARP_PARAMETERS
from flarepipe.sharp.screen import screen

LIMB_DEGREES = 70
BEYOND_LIMB = (pl.col("longitude").abs() > LIMB_DEGREES).fill_null(False)
_SLOT_MICROSECONDS = SLOT_SECONDS * 1_000_000


def record_columns(spec: DatasetSpec) -> list[str]:
    """The columns of the store that screening and windowing read."""
    return ["noaa_ars", "quality", "latitude", "longitude", *SHARP_PARAMETERS, *spec.parameters]


def slot_of(time: pl.Expr) -> pl.Expr:
    return -(-time.dt.epoch("us") // _SLOT_MICROSECONDS)


def slot_end(slot: pl.Expr) -> pl.Expr:
    return (slot * _SLOT_MICROSECONDS).cast(UTC_TIME)


def good_records(records: pl.DataFrame, parameters: Sequence[str]) -> pl.DataFrame:
    """The screened records that can fill a slot of a window of these parameters."""
    return screen(records).filter(fills_a_slot(parameters))


def fills_a_slot(parameters: Sequence[str]) -> pl.Expr:
    return pl.col("usable") & pl.any_horizontal(pl.col(parameters).is_finite())


def describe_patches(
    rows: pl.DataFrame, records: pl.DataFrame, spec: DatasetSpec, *, at: str = "obs_end"
) -> pl.DataFrame:
    """Add each patch's NOAA numbers and position, as last recorded in the window ending ``at``."""
    for columns in ["noaa_ars"], ["latitude", "longitude"]:
        known = records.select("harpnum", "time", *columns).drop_nulls()
        rows = rows.join_asof(
            known,
            left_on=at,
            right_on="time",
            by="harpnum",
            tolerance=f"{spec.steps * SLOT_SECONDS - 1}s",
            check_sortedness=False,
        ).drop("time")
    return rows


def count_records(records: pl.DataFrame, rows: pl.DataFrame, spec: DatasetSpec) -> np.ndarray:
    """How many slots of each row's window hold one of the records."""
    record_at, window_end, size = _lay_out(records, rows, spec.steps)
    return _counts(record_at, size, window_end, spec.steps)


def cut_windows(records: pl.DataFrame, rows: pl.DataFrame, spec: DatasetSpec) -> np.ndarray:
    """Parameters × rows × steps, for each ``harpnum`` and ``obs_end`` in ``rows``.

    ``records`` are good records, sorted by HARP and time. Gaps are interpolated linearly between
    the window's own records, and the nearest record is repeated at its edges. A series with too
    few values in its window is all NaN.
    """
    record_at, window_end, size = _lay_out(records, rows, spec.steps)
    slots = window_end[:, None] + np.arange(1 - spec.steps, 1)
    values = np.empty((len(spec.parameters), *slots.shape), np.float32)
    gaps: dict[bytes, _Gaps] = {}  # most parameters are missing in the same records, or in none
    for index, name in enumerate(spec.parameters):
        column = records[name].to_numpy()
        finite = np.isfinite(column)
        if (pattern := finite.tobytes()) not in gaps:
            gaps[pattern] = _Gaps(record_at[finite], size, slots)
        series = gaps[pattern].interpolate(column[finite])
        np.take(series, gaps[pattern].inside, out=values[index], mode="clip")
        values[index, gaps[pattern].counts < spec.min_records] = np.nan
    return values


def _lay_out(
    records: pl.DataFrame, rows: pl.DataFrame, steps: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Put all HARPs on one axis of slots, far enough apart that no window spans two.

    Returns the place of each record and of each window's last slot, and the axis's length.
    """
    points = pl.concat(
        frame.select("harpnum", slot=slot_of(pl.col(time)))
        for frame, time in ((records, "time"), (rows, "obs_end"))
    )
    harps, slots = points["harpnum"].to_numpy(), points["slot"].to_numpy()
    order = np.argsort(harps.astype(np.int64) << 32 | slots, kind="stable")
    same_harp = np.diff(harps[order], prepend=-1) == 0
    # Longer gaps shrink to one window's length, which changes no window.
    advance = np.where(same_harp, np.minimum(np.diff(slots[order], prepend=0), steps), steps)
    place = np.empty_like(slots)
    place[order] = np.cumsum(advance)
    return place[: records.height], place[records.height :], int(advance.sum()) + 1


def _counts(present: np.ndarray, size: int, window_end: np.ndarray, steps: int) -> np.ndarray:
    filled = np.zeros(size, bool)
    filled[present] = True
    total = np.cumsum(filled)
    return total[window_end] - total[window_end - steps]


class _Gaps:
    """Where a parameter has values on the axis of slots, and how to fill the rest."""

    def __init__(self, present: np.ndarray, size: int, slots: np.ndarray) -> None:
        self.present, self.size = present, size
        self.counts = _counts(present, size, slots[:, -1], slots.shape[1])
        axis = np.arange(size)
        padded = np.concatenate([[0], present, [size - 1]])
        before = padded[np.searchsorted(present, axis, side="right")]
        after = padded[np.searchsorted(present, axis, side="left") + 1]
        self.absent = np.flatnonzero(before != after)
        self.before, self.after = before[self.absent], after[self.absent]
        # Clipping to a window's first and last value is what keeps outside records out of it.
        self.inside = np.clip(slots, after[slots[:, :1]], before[slots[:, -1:]])

    def interpolate(self, known: np.ndarray) -> np.ndarray:
        series = np.zeros(self.size)
        series[self.present] = known
        share = (self.absent - self.before) / (self.after - self.before)
        series[self.absent] = series[self.before] * (1 - share) + series[self.after] * share
        return series.astype(np.float32)
