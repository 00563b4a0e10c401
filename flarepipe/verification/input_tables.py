"""The inputs of our forecasts as plain tables with their outcomes, for other people's models."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from flarepipe.dataset.spec import DatasetSpec
from flarepipe.errors import InputError, NotEnoughDataError
from flarepipe.flares.catalogue import Catalogue
from flarepipe.forecast.schema import SCHEMA
from flarepipe.frames import conform
from flarepipe.inputs.features import RETIRED
from flarepipe.inputs.gather import Inputs, catalogue_for, gather, in_batches
from flarepipe.inputs.past import parse_step, past_issue_times
from flarepipe.parameters import SERIES
from flarepipe.periods import Period
from flarepipe.settings import load_settings
from flarepipe.sharp.own import require_parameters
from flarepipe.store import Store, open_home
from flarepipe.times import SECOND, as_utc
from flarepipe.verification.outcomes import OBSERVED, add_outcomes

#: What `backtest --with` needs to find a row of ours. A region without a HARP goes by `noaa_ar`.
KEYS = ["issue_time", "horizon_hours", "scope", "harpnum", "noaa_ar", "series"]
_ABOUT = "valid_start", "valid_end", "noaa_ars", "latitude", "longitude", "flux_scale", "synthetic"
_SCHEMA = pl.Schema({name: SCHEMA.get(name, pl.Int32()) for name in (*KEYS, *_ABOUT)})
_LONGEST_HORIZON_HOURS = 240


@dataclass(frozen=True)
class InputTables:
    """Both tables have the ``keys``, their features, and the outcomes ``observed_c``, ``_m`` and
    ``_x``. An unknown feature is NaN, and an unknown outcome null."""

    #: A row per issue time and region. ``fallback`` says why it has no window, if it has none.
    regions: pl.DataFrame
    #: Rows of ``regions`` × ``parameters`` × steps, in JSOC's units. What is missing is NaN.
    windows: np.ndarray
    #: A row per issue time, for the full disk.
    sun: pl.DataFrame
    keys: list[str]
    parameters: list[str]
    region_features: list[str]
    sun_features: list[str]


def load_inputs(
    start: date | str,
    end: date | str,
    *,
    every: str = "24h",
    horizon_hours: int = 24,
    parameters: Sequence[str] | None = None,
    home: str | Store | None = None,
) -> InputTables:
    """What a forecast may know at each issue time from ``start`` to just before ``end``.

    The outcomes are those of the period that ends ``horizon_hours`` after the issue and lasts at
    most a day, so 48 is day 2. ``home`` is the store, ``FLAREPIPE_HOME`` by default.
    """
    store = open_home(home)
    period = as_utc(str(start)), as_utc(str(end))
    batches = list(input_batches(store, *period, every, horizon_hours, parameters))
    return replace(
        batches[0],
        regions=pl.concat(batch.regions for batch in batches),
        windows=np.concatenate([batch.windows for batch in batches]),
        sun=pl.concat(batch.sun for batch in batches),
    )


def input_batches(
    store: Store,
    start: datetime,
    end: datetime,
    every: str,
    horizon_hours: int,
    parameters: Sequence[str] | None,
) -> Iterator[InputTables]:
    """The same a few hundred issue times at a time, in order."""
    issue_times = past_issue_times(start, end, parse_step(every))
    if horizon_hours not in range(1, _LONGEST_HORIZON_HOURS + 1):
        raise InputError(f"The horizon must be from 1 to {_LONGEST_HORIZON_HOURS} whole hours.")
    period = Period(max(horizon_hours - 24, 0), horizon_hours)
    spec = DatasetSpec.from_settings(load_settings(), parameters=parameters)
    require_parameters(store, SERIES, spec.parameters)
    last = issue_times[-1] + period.end + SECOND
    catalogue = catalogue_for(store, spec, start, last)
    found = not catalogue.coverage.is_empty()
    for batch in in_batches(issue_times):
        inputs = gather(store, spec, batch, catalogue)
        found |= not inputs.regions.is_empty()
        yield _as_tables(store, inputs, catalogue, spec, period)
    if not found:
        raise NotEnoughDataError("The store has neither SHARP records nor flares for this period.")


def _as_tables(
    store: Store, inputs: Inputs, catalogue: Catalogue, spec: DatasetSpec, period: Period
) -> InputTables:
    def table(scope: str, rows: pl.DataFrame, features: pl.DataFrame) -> pl.DataFrame:
        described = rows.with_columns(
            **period.columns(),
            scope=pl.lit(scope),
            flux_scale=pl.lit(spec.flux_scale),
            synthetic=store.synthetic,
        )
        first_number = pl.col("noaa_ars").list.first()
        described = conform(described, _SCHEMA).with_columns(noaa_ar=first_number)
        observed = add_outcomes(store, described, catalogue).select(OBSERVED)
        return described.hstack([rows["fallback"].cast(pl.String), *features, *observed])

    sun_features = inputs.sun_features.select(pl.exclude(RETIRED))
    windows = np.full((inputs.regions.height, *inputs.windows.shape[1:]), np.nan, np.float32)
    windows[inputs.has_window] = inputs.windows
    return InputTables(
        regions=table("region", inputs.regions, inputs.region_features),
        windows=windows,
        sun=table("full_disk", inputs.issues, sun_features),
        keys=list(KEYS),
        parameters=list(spec.parameters),
        region_features=inputs.region_features.columns,
        sun_features=sun_features.columns,
    )


def write_batches(batches: Iterable[InputTables], folder: Path) -> dict[Path, int]:
    """Write regions.parquet, with each parameter as a column of arrays, and sun.parquet.

    They appear only when they are whole. Returns how many rows each has.
    """
    folder.mkdir(parents=True, exist_ok=True)
    writers: dict[str, pq.ParquetWriter] = {}
    with TemporaryDirectory(dir=folder, prefix=".") as scratch:
        with ExitStack() as stack:
            for batch in batches:
                series = zip(batch.parameters, batch.windows.transpose(1, 0, 2), strict=True)
                array = pl.Array(pl.Float32, batch.windows.shape[2])
                regions = batch.regions.hstack([pl.Series(*named, array) for named in series])
                for name, frame in ("regions.parquet", regions), ("sun.parquet", batch.sun):
                    table = frame.to_arrow()
                    if name not in writers:
                        writer = pq.ParquetWriter(Path(scratch, name), table.schema)
                        writers[name] = stack.enter_context(writer)
                    writers[name].write_table(table)
        paths = [Path(scratch, name).replace(folder / name) for name in writers]
    return {path: pq.read_metadata(path).num_rows for path in paths}
