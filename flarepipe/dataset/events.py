"""Finding the flares, and the catalogue's coverage, in spans of time. Times are epoch seconds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from flarepipe.frames import epoch_seconds
from flarepipe.numbering import last_digits
from flarepipe.parameters import Series

# An old C1.0 is C1.43 on the modern scale. A list that starts there still shows how active the
# Sun has been, though it cannot show that a period had no C flare.
_HISTORY_FLOOR = 1.5e-6
_NO_OWNER = 10_000


def flare_owner(series: Series) -> pl.Expr:
    """A key for each flare: its region, else minus its matched HARP, else one that no row has."""
    region = last_digits(pl.col("noaa_ar"))
    return pl.coalesce(region, -pl.col(f"harpnum_{series}"), _NO_OWNER).cast(pl.Int64)


@dataclass(frozen=True)
class FlarePairs:
    """Each row of a table paired with each of its flares."""

    row: np.ndarray
    flare: np.ndarray
    peak: np.ndarray
    flux: np.ndarray


def pair_flares(
    rows: pl.DataFrame | None,
    flares: pl.DataFrame,
    series: Series,
    after: np.ndarray,
    until: np.ndarray,
) -> FlarePairs:
    """The flares with ``after < peak <= until``, from each row's regions or, without rows, all."""
    row = np.arange(len(after))
    row_key, flare_key = np.zeros(len(after), np.int64), np.zeros(flares.height, np.int64)
    if rows is not None:
        numbers = pl.col("noaa_ars").cast(pl.List(pl.Int32)).fill_null([])
        own = pl.concat_list(last_digits(numbers), -pl.col("harpnum"))
        keys = (
            rows.select(key=own).with_row_index().explode("key", empty_as_null=False).drop_nulls()
        )
        row, row_key = (keys[name].to_numpy().astype(np.int64) for name in ("index", "key"))
        flare_key = flares.select(flare_owner(series)).to_series().to_numpy()
    peak = epoch_seconds(flares["peak"])
    # One number that sorts by owner and then by time, so that a row's flares lie in one run.
    stamp = (flare_key << 34) + peak
    order = np.argsort(stamp, kind="stable")
    first, last = (
        np.searchsorted(stamp[order], (row_key << 34) + edge[row], side="right")
        for edge in (after, until)
    )
    count = last - first
    found = order[np.arange(count.sum()) + np.repeat(last - np.cumsum(count), count)]
    return FlarePairs(np.repeat(row, count), found, peak[found], flares["flux"].to_numpy()[found])


@dataclass(frozen=True)
class Spans:
    """Sorted spans of time that neither overlap nor touch."""

    start: np.ndarray
    end: np.ndarray

    @classmethod
    def covered(cls, coverage: pl.DataFrame, flux: float) -> Self:
        """Where the catalogue serves as a history of flares of this flux and up."""
        return cls.complete(coverage, max(flux, _HISTORY_FLOOR))

    @classmethod
    def complete(cls, coverage: pl.DataFrame, flux: float) -> Self:
        """Where the catalogue holds every flare of this flux and up."""
        kept = coverage["floor_flux"].to_numpy() <= flux
        start, end = epoch_seconds(coverage["start"])[kept], epoch_seconds(coverage["end"])[kept]
        apart = np.flatnonzero(start[1:] > end[:-1])
        return cls(np.append(start[:1], start[apart + 1]), np.append(end[apart], end[-1:]))

    def contain(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Whether each ``start`` to ``end`` lies wholly inside one span."""
        latest = np.searchsorted(self.start, start, side="right")
        return end <= np.append(-1, self.end)[latest]

    def overlap(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Whether each ``start`` to ``end`` shares more than an instant with a span."""
        latest = np.searchsorted(self.start, end, side="left")
        return start < np.append(-1, self.end)[latest]
