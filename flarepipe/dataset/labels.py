"""What followed each window, or that the catalogue cannot say."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from flarepipe.dataset.events import CLASS_FLUX, Periods, pair_flares, seconds
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.flares.catalogue import Catalogue
from flarepipe.flares.classes import class_letter
from flarepipe.parameters import Series
from flarepipe.times import HOUR_SECONDS

# A live patch can flare for days before it carries the number that its flares are listed under.
NUMBERING_DELAY = timedelta(days=3)
_CLASSES = tuple(CLASS_FLUX.values())


@dataclass(frozen=True)
class Outcome:
    #: The strongest flare's flux; 0 where none is listed.
    flux: np.ndarray
    #: Rows × levels: 1 for a flare of that flux or more, 0 for none, and NaN where the catalogue
    #: would not have listed one.
    exceeded: np.ndarray


def outcome(
    rows: pl.DataFrame | None,
    catalogue: Catalogue,
    series: Series,
    start: np.ndarray,
    hours: int,
    levels: Sequence[float] = _CLASSES,
) -> Outcome:
    """What peaked in the hours after ``start``: in each row's regions, or anywhere."""
    end = start + hours * HOUR_SECONDS
    pairs = pair_flares(rows, catalogue.flares, series, start, end)
    flux = np.zeros(len(start))
    np.maximum.at(flux, pairs.row, pairs.flux)
    known = np.column_stack(
        [Periods.covered(catalogue.coverage, f).contain(start, end) for f in levels]
    )
    if rows is not None:
        months = catalogue.months.filter(~pl.col("trusted"))["month"]
        untrusted = Periods(seconds(months), seconds(months.dt.offset_by("1mo")))
        attributable = ~untrusted.overlap(start, end) & rows["noaa_ars"].is_not_null().to_numpy()
        known &= attributable[:, None]
    return Outcome(flux, np.where(known, flux[:, None] >= levels, np.nan).astype(np.float32))


def exceedances(
    rows: pl.DataFrame | None,
    catalogue: Catalogue,
    series: Series,
    start: np.ndarray,
    horizons_hours: Sequence[int],
    levels: Sequence[float] = _CLASSES,
) -> np.ndarray:
    """Rows × horizons × levels of targets, NaN where unknown."""
    return np.stack(
        [
            outcome(rows, catalogue, series, start, hours, levels).exceeded
            for hours in horizons_hours
        ],
        1,
    )


def eventual_numbers(rows: pl.DataFrame, records: pl.DataFrame, time: str) -> pl.Series:
    """Each row's NOAA numbers, with those its patch gains soon after. For labels only."""
    numbers = records.select("harpnum", "time", number="noaa_ars").drop_nulls()
    gains = (
        numbers.filter(
            pl.col("number").ne_missing(pl.col("number").shift())
            | pl.col("harpnum").ne_missing(pl.col("harpnum").shift())
        )
        .explode("number", empty_as_null=False)
        .join(rows.select("harpnum", since=time).with_row_index(), on="harpnum")
        .filter(pl.col("time").is_between("since", pl.col("since") + NUMBERING_DELAY))
        .group_by("index")
        .agg("number")
    )
    joined = rows.select("noaa_ars").with_row_index()
    joined = joined.join(gains, on="index", how="left", maintain_order="left")
    merged = pl.concat_list("noaa_ars", pl.col("number").fill_null([])).list.unique().list.sort()
    return joined.select(merged).to_series()


def label_columns(rows: pl.DataFrame, catalogue: Catalogue, spec: DatasetSpec) -> pl.DataFrame:
    """``label_<h>h`` and ``peak_flux_<h>h`` per horizon, for the regions in ``label_ars``."""
    start = seconds(rows["obs_end"]) + spec.lead_hours * HOUR_SECONDS
    regions = rows.select("harpnum", noaa_ars="label_ars")
    columns: dict[str, pl.Expr] = {}
    for hours in spec.horizons_hours:
        result = outcome(regions, catalogue, spec.series, start, hours)
        # A list of M and X flares names an M flare when it has one, but cannot tell C from Q.
        certain = ~np.isnan(result.exceeded[:, 0]) | (result.exceeded == 1).any(axis=1)
        flux = pl.when(pl.Series(certain)).then(pl.Series(result.flux))
        columns |= {f"label_{hours}h": class_letter(flux), f"peak_flux_{hours}h": flux}
    return pl.select(column.alias(name) for name, column in columns.items())
