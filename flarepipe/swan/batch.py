"""Instances on their way into a dataset, and turning them into its rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from flarepipe.dataset.spec import ImportedSpec
from flarepipe.dataset.windows import cut_windows, slot_end
from flarepipe.flares.classes import class_flux
from flarepipe.frames import UTC_TIME

#: Values per batch, and so per stored file: 2,000 SWAN-SF instances.
BATCH_VALUES = 2000 * 24 * 60
#: Why an instance is skipped.
COPY = "a copy of another"
#: What a source may know of an instance. Only the class is required.
FACTS = pl.Schema(
    {
        "harpnum": pl.Int32(),
        "obs_end": UTC_TIME,
        "noaa_ars": pl.List(pl.Int32),
        "partition": pl.Int16(),
        "goes_class": pl.String(),
    }
)


def imported_spec(parameters: tuple[str, ...], steps: int, horizon_hours: int) -> ImportedSpec:
    settings = {"parameters": parameters, "instance_steps": steps, "flux_scale": "as-reported"}
    return ImportedSpec.model_validate(settings | {"horizons_hours": [horizon_hours]})


@dataclass(frozen=True)
class Batch:
    spec: ImportedSpec
    #: In the schema ``FACTS``.
    facts: pl.DataFrame
    #: Instances × parameters × steps, float32; what is missing is not finite.
    values: np.ndarray

    def __post_init__(self) -> None:
        if "USFLUX" in self.spec.parameters:
            # A flux of exactly 0 means that no pixel was measured, whatever the other values are.
            unmeasured = self.values[:, self.spec.parameters.index("USFLUX")] == 0
            self.values.transpose(0, 2, 1)[unmeasured] = np.nan

    def rows(self) -> pl.DataFrame:
        """The columns of a built dataset but the parameters, with the partition and the class."""
        hours = self.spec.horizons_hours[0]
        given = pl.col("goes_class")
        # A bare letter says nothing of the flux.
        flux = pl.when(given == "Q").then(0.0).when(given.str.contains(r"\d"))
        recorded = np.isfinite(self.values).any(axis=1).sum(axis=1)
        return self.facts.with_columns(
            pl.Series("n_records", recorded, pl.Int16),
            pl.lit(None, pl.Float32).alias("latitude"),
            pl.lit(None, pl.Float32).alias("longitude"),
            pl.col("noaa_ars").alias("label_ars"),
            given.replace("BC", "C").str.head(1).alias(f"label_{hours}h"),
            flux.then(class_flux(given)).alias(f"peak_flux_{hours}h"),
        )

    def filled(self) -> np.ndarray:
        """Parameters × instances × steps, with gaps treated as in any other window."""
        instances, _, steps = self.values.shape
        # Each instance poses as a HARP of its own, so that none is filled from another.
        number, step = np.indices((instances, steps)).reshape(2, -1)
        records = pl.DataFrame(
            {"harpnum": number, "time": step}
            | {name: self.values[:, i].ravel() for i, name in enumerate(self.spec.parameters)}
        ).with_columns(time=slot_end(pl.col("time")))
        ends = records.select("harpnum", obs_end="time").gather_every(steps, offset=steps - 1)
        return cut_windows(records, ends, self.spec)
