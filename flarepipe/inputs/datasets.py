"""Datasets as users load them: with each window's keys and flare history."""

import polars as pl

from flarepipe.dataset.load import Dataset
from flarepipe.errors import InputError
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.frames import epoch_seconds
from flarepipe.inputs.delays import GAP
from flarepipe.inputs.history import region_history

_ROWS_AT_ONCE = 100_000


class DatasetWithHistory(Dataset):
    """Each method gives a row for each window that ``to_numpy`` gives for the same horizon."""

    def keys(self, *, horizon_hours: int = 12) -> pl.DataFrame:
        """Which window each is, and the keys of the forecast that would be issued from it."""
        return self.rows.filter(self._labels(horizon_hours).is_not_null()).select(
            (pl.col("obs_end") + GAP).alias("issue_time"),
            pl.lit(horizon_hours, pl.Int32).alias("horizon_hours"),
            pl.lit("region").alias("scope"),
            "harpnum",
            pl.lit(self.sheet.spec.series).alias("series"),
            "obs_end",
            "noaa_ars",
        )

    def flare_history(self, *, horizon_hours: int = 12) -> pl.DataFrame:
        """The decayed counts of each region's flares up to ``obs_end``. NaN is unknown."""
        if self.sheet.imported_from is not None:
            raise InputError(f"The dataset {self.sheet.name!r} was imported, and has no flares.")
        keys, spec = self.keys(horizon_hours=horizon_hours), self.sheet.spec
        catalogue = load_catalogue(self.store, spec.flux_scale)
        return pl.concat(
            region_history(part, catalogue, spec.series, epoch_seconds(part["obs_end"]))
            for part in list(keys.iter_slices(_ROWS_AT_ONCE)) or [keys]
        )


load_dataset = DatasetWithHistory.load
