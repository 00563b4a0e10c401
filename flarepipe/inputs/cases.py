"""What a model family is given: regions that have a window, each at an issue time."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import polars as pl

from flarepipe.network.levels import CLASS_LEVELS


@dataclass(frozen=True)
class Cases:
    #: The keys: ``issue_time``, ``series``, ``harpnum`` and ``noaa_ars``, among other columns.
    rows: pl.DataFrame
    #: Cases × parameters × steps, in JSOC's units. A missing parameter is all NaN.
    windows: np.ndarray
    #: A named column for each feature, such as ``flares_count_12h``. NaN is unknown.
    features: pl.DataFrame

    def __len__(self) -> int:
        return self.rows.height

    def take(self, chosen: np.ndarray) -> Self:
        """The cases at these positions."""
        return replace(self, **{f.name: getattr(self, f.name)[chosen] for f in fields(self)})

    def thinned(self, most: int = 250_000) -> Self:
        """Evenly spaced cases, for statistics and regressions that more would only slow down."""
        return self.take(np.arange(0, len(self), len(self) // most + 1))

    def last_values(self) -> np.ndarray:
        """The last step of evenly spaced windows: cases × parameters."""
        return self.thinned().windows[:, :, -1]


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
