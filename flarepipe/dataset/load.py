"""Loading a dataset as numpy arrays or as a torch ``Dataset``."""

import re
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from flarepipe.dataset.sheet import LABELS, DataSheet, read_sheet
from flarepipe.dataset.splits import split_by_region, split_by_time
from flarepipe.dataset.windows import BEYOND_LIMB
from flarepipe.errors import InputError, NotEnoughDataError
from flarepipe.store import Store, open_home
from flarepipe.store.kinds import MONTH, PART
from flarepipe.times import as_utc

if TYPE_CHECKING:
    from torch.utils.data import TensorDataset

#: The labels of windows, weakest first.
CLASSES = LABELS[:-1]


@dataclass(frozen=True)
class Dataset:
    sheet: DataSheet
    #: Every column but the parameters, one row per window.
    rows: pl.DataFrame
    #: Windows × parameters × steps, float32, in JSOC's units.
    values: np.ndarray
    store: Store

    @classmethod
    def load(
        cls,
        name: str = "default",
        *,
        home: str | Store | None = None,
        where: pl.Expr = ~BEYOND_LIMB,
        with_values: bool = True,
    ) -> Self:
        """Load the windows that satisfy ``where``: by default, all but those beyond 70°.

        ``home`` is the store, ``FLAREPIPE_HOME`` by default. ``where`` is evaluated on the whole
        table of rows, and only the windows that it selects take memory. Without
        ``with_values`` only the rows are read, and ``values`` has no parameters.
        """
        store = open_home(home)
        try:  # without the lock, so that a read-only copy opens too
            return cls(*_read(DatasetFiles(store, name), where, with_values), store)
        except NotEnoughDataError:
            if not store.dataset(name).files():
                raise
        with store.lock(f"dataset-{name}"):  # an update may be under way
            return cls(*_read(DatasetFiles(store, name), where, with_values), store)

    def __len__(self) -> int:
        return self.rows.height

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.sheet.spec.parameters

    def select(self, mask: np.ndarray | pl.Series) -> Self:
        """The rows where ``mask`` is true. A null, as from an unknown label, is false."""
        mask = np.asarray(mask).astype(bool)
        return replace(self, rows=self.rows.filter(mask), values=self.values[mask])

    def split_by_time(self, boundary: date | str) -> tuple[Self, Self]:
        """Before and after a time, with no region or prediction window on both sides."""
        self._require("harpnum", "obs_end")
        reach_hours = self.sheet.spec.reach_hours
        earlier, later = split_by_time(self.rows, as_utc(str(boundary)), reach_hours=reach_hours)
        return self.select(earlier), self.select(later)

    def split_by_region(self, *, test_share: float = 1 / 3, seed: int = 0) -> tuple[Self, Self]:
        """A random split that keeps each region whole."""
        self._require("harpnum")
        if not 0 < test_share < 1:
            raise InputError(f"test_share is {test_share}, and must lie between 0 and 1.")
        train, test = split_by_region(self.rows, test_share=test_share, seed=seed)
        return self.select(train), self.select(test)

    def _require(self, *columns: str) -> None:
        if lacking := [name for name in columns if self.rows[name].has_nulls()]:
            raise InputError(f"This needs each window's {' and '.join(lacking)}.")

    def _labels(self, horizon_hours: int) -> pl.Series:
        if horizon_hours not in self.sheet.spec.horizons_hours:
            raise InputError(
                f"This dataset has horizons of {self.sheet.spec.horizons_hours} hours."
            )
        return self.rows[f"label_{horizon_hours}h"]

    def to_numpy(self, *, horizon_hours: int = 12) -> tuple[np.ndarray, np.ndarray]:
        """The labelled windows, and each label as an index into ``CLASSES``."""
        labels = self._labels(horizon_hours)
        values = self.values[labels.is_not_null().to_numpy()] if labels.has_nulls() else self.values
        classes = labels.drop_nulls().cast(pl.Enum(CLASSES)).to_physical()
        return values, classes.to_numpy().astype(np.int64)

    def to_torch(self, *, horizon_hours: int = 12) -> "TensorDataset":
        import torch

        arrays = self.to_numpy(horizon_hours=horizon_hours)
        return torch.utils.data.TensorDataset(*map(torch.from_numpy, arrays))


load_dataset = Dataset.load


class DatasetFiles:
    """A finished dataset's sheet and files, as they were when it was opened."""

    def __init__(self, store: Store, name: str) -> None:
        self._folder = store.dataset(name)
        self._stamps = self._folder.files(".parquet")
        self.sheet = read_sheet(store, name)
        own = PART if self.sheet.imported_from else rf"{MONTH}\.parquet"
        self.names = [file for file in self._stamps if re.fullmatch(own, file)]
        if not self.sheet.windows:
            raise NotEnoughDataError(self.sheet.why_empty())

    def read(self, name: str, *, rows: bool = True, values: bool = True) -> pl.DataFrame:
        """A file's parameters, its other columns, or both."""
        parameters = self.sheet.spec.parameters
        frame = self._folder.read_frame(name, lambda c: values if c in parameters else rows)
        if frame is None:
            raise self.incomplete()
        return frame

    def confirm(self, windows: int) -> None:
        """Fail unless so many are all of the windows, and no file has changed meanwhile."""
        if windows != self.sheet.windows or self._stamps != self._folder.files(".parquet"):
            raise self.incomplete()

    def incomplete(self) -> NotEnoughDataError:
        return NotEnoughDataError(
            f"{self._folder.location()} lacks some of its windows, or has just changed. "
            "Run `flarepipe dataset` to restore them."
        )


def _read(
    files: DatasetFiles, where: pl.Expr, with_values: bool
) -> tuple[DataSheet, pl.DataFrame, np.ndarray]:
    spec, parts = files.sheet.spec, [files.read(name, values=False) for name in files.names]
    if not parts:
        raise files.incomplete()
    rows, parameters, done = pl.concat(parts), spec.parameters if with_values else (), 0
    wanted = rows.with_columns(wanted=where.fill_null(False))["wanted"].to_numpy()
    values = np.empty((wanted.sum(), len(parameters), spec.steps), np.float32)
    masks = np.split(wanted, np.cumsum([part.height for part in parts])[:-1])
    for name, mask in zip(files.names, masks, strict=True):
        if parameters and (count := mask.sum()):
            for index, series in enumerate(files.read(name, rows=False).select(parameters)):
                values[done : done + count, index] = series.to_numpy()[mask]
            done += count
    files.confirm(rows.height)
    return files.sheet, rows.filter(wanted), values
