"""Many windows in little memory: those of a patch overlap, so they share one array of slots."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from flarepipe.dataset.windows import slot_of


@dataclass(frozen=True)
class SharedWindows:
    """It indexes like an array of windows × parameters × steps, and ``np.asarray`` builds that.

    A window repeats its first and last record where it has a gap at an edge, while the shared
    array holds what lies there for its neighbours. So each series keeps its own two bounds.
    """

    #: Slots × parameters.
    slots: np.ndarray
    #: Each window's first slot.
    start: np.ndarray
    #: Windows × parameters × 2: the steps before and after which the series is constant.
    bounds: np.ndarray
    steps: int

    @classmethod
    def of(
        cls, parts: Iterable[tuple[pl.DataFrame, np.ndarray]], parameters: int, steps: int
    ) -> Self:
        """From a dataset's rows, sorted by HARP and time within each part, and their windows."""
        slots = np.empty((0, parameters), np.float32)
        starts = [np.empty(0, np.int64)]
        bounds = [np.empty((0, parameters, 2), np.min_scalar_type(steps))]
        for rows, windows in (part for part in parts if part[0].height):
            advance = slot_of(pl.col("obs_end")).diff().over("harpnum").clip(0, steps)
            start = rows.select(advance.fill_null(steps).cum_sum()).to_series().to_numpy() - steps
            changes = windows[:, :, 1:] != windows[:, :, :-1]
            # Four slots in five hold a record, so the middle one never repeats an edge.
            first = np.where(changes.any(2), changes.argmax(2), steps).clip(max=steps // 2)
            last = steps - 1 - np.where(changes.any(2), changes[:, :, ::-1].argmax(2), steps)
            last = last.clip(min=steps // 2)
            used = len(slots)
            slots.resize((used + start[-1] + steps, parameters), refcheck=False)  # in place
            for step in range(steps):
                inside = (first <= step) & (step <= last)
                at = used + start + step
                slots[at] = np.where(inside, windows[:, :, step], slots[at])
            starts.append(used + start)
            bounds.append(np.stack([first, last], 2).astype(bounds[0].dtype))
        return cls(slots, np.concatenate(starts), np.concatenate(bounds), steps)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return replace(self, start=self.start[chosen], bounds=self.bounds[chosen])

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        return self.last_steps(self.steps)

    def last_steps(self, count: int) -> np.ndarray:
        wanted = np.arange(self.steps - count, self.steps)
        values = self.slots[self.start[:, None] + wanted].transpose(0, 2, 1).copy()
        first, last = self.bounds[..., 0], self.bounds[..., 1]
        row, parameter = np.nonzero((first > wanted[0]) | (last < wanted[-1]))
        steps = wanted.clip(first[row, parameter, None], last[row, parameter, None])
        values[row, parameter] = self.slots[self.start[row, None] + steps, parameter[:, None]]
        return values
