"""What a model family is given: regions that have a window, each at an issue time."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import polars as pl

from flarepipe.inputs.shared_windows import SharedWindows
from flarepipe.network.levels import CLASS_LEVELS


@dataclass(frozen=True)
class Cases:
    #: The keys: ``issue_time``, ``series``, ``harpnum`` and ``noaa_ars``, among other columns.
    rows: pl.DataFrame
    stored_windows: np.ndarray | SharedWindows
    #: A named column for each feature, such as ``flares_count_12h``. NaN is unknown.
    features: pl.DataFrame

    def __len__(self) -> int:
        return self.rows.height

    @property
    def windows(self) -> np.ndarray:
        """Cases × parameters × steps, in JSOC's units. A missing parameter is all NaN.

        In training each use builds them anew, at 4 kB a case: ``batches`` needs less memory.
        """
        return np.asarray(self.stored_windows)

    def take(self, chosen: np.ndarray) -> Self:
        """The cases at these positions."""
        return replace(self, **{f.name: getattr(self, f.name)[chosen] for f in fields(self)})

    def batches(self, size: int = 512) -> Iterator[Self]:
        for start in range(0, len(self), size):
            yield self.take(np.arange(start, min(start + size, len(self))))

    def thinned(self, most: int = 250_000) -> Self:
        """Evenly spaced cases, for statistics and regressions that more would only slow down."""
        return self.take(np.arange(0, len(self), len(self) // most + 1))

    def last_steps(self, count: int) -> np.ndarray:
        """The newest steps of the windows."""
        if isinstance(self.stored_windows, SharedWindows):
            return self.stored_windows.last_steps(count)
        return self.stored_windows[:, :, -count:].copy()

    def last_values(self) -> np.ndarray:
        """The last step of evenly spaced windows: cases × parameters."""
        return self.thinned().last_steps(1)[:, :, 0]


@dataclass(frozen=True)
class LabelledCases(Cases):
    #: Cases × periods × ``network.levels.LEVELS``: 1 if a flare reached that flux, else 0 or,
    #: where that is unknown, NaN.
    levels: np.ndarray

    @property
    def targets(self) -> np.ndarray:
        """The same for the classes alone: cases × periods × (C, M, X)."""
        return self.levels[..., CLASS_LEVELS]

    @property
    def flaring_regions(self) -> int:
        return self.rows["harpnum"].filter((self.levels == 1).any(axis=(1, 2))).n_unique()
