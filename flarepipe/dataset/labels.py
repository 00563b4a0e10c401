"""What followed each window, or that the catalogue cannot say."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from flarepipe.dataset.events import Spans, pair_flares
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.flares.catalogue import Catalogue
from flarepipe.flares.classes import LETTER_FLUX, class_letter
from flarepipe.frames import epoch_seconds
from flarepipe.parameters import Series
from flarepipe.times import HOUR_SECONDS

# A live patch can flare for days before it carries the number that its flares are listed under.
NUMBERING_DELAY = timedelta(days=3)
_CLASS_LEVELS = tuple(LETTER_FLUX[letter] for letter in "CMX")


@dataclass(frozen=True)
class Outcome:
    #: Rows × horizons: the strongest flare's flux; 0 where none is listed.
    flux: np.ndarray
    #: Rows × horizons × levels: 1 for a flare of that flux or more, 0 for none, and NaN where
    #: the catalogue would not have listed one, or a stronger one may have been this region's.
    exceeded: np.ndarray


def outcome(
    rows: pl.DataFrame | None,
    catalogue: Catalogue,
    series: Series,
    start: np.ndarray,
    horizons_hours: Sequence[int],
    levels: Sequence[float] = _CLASS_LEVELS,
) -> Outcome:
    """What peaked in the hours after ``start``: in each row's regions, or anywhere."""
    start = start[:, None]
    end = start + np.array(horizons_hours) * HOUR_SECONDS

    def strongest(owners: pl.DataFrame | None, flares: pl.DataFrame) -> np.ndarray:
        pairs = pair_flares(owners, flares, series, start[:, 0], end.max(axis=1))
        found, in_time = np.zeros(end.shape), pairs.peak[:, None] <= end[pairs.row]
        np.maximum.at(found, pairs.row, pairs.flux[:, None] * in_time)
        return found

    flux = strongest(rows, catalogue.flares)
    # Below a list's floor even a listed flare gives no outcome: with only the hits known, every
    # score and every fit would see an event rate of 1.
    known = np.stack([Spans.complete(catalogue.coverage, f).contain(start, end) for f in levels], 2)
    if rows is not None:
        months = catalogue.months["month"].to_numpy().astype("datetime64[M]")
        months = months[~catalogue.months["trusted"].to_numpy()]
        untrusted = Spans(*((months + n).astype("datetime64[s]").view(np.int64) for n in (0, 1)))
        numbers_recorded = rows["noaa_ars"].is_not_null().to_numpy()[:, None]
        # A stronger flare that lost its number may have been this region's.
        none_stronger = flux >= strongest(None, catalogue.flares.filter("number_lost"))
        known &= (numbers_recorded & none_stronger & ~untrusted.overlap(start, end))[..., None]
    return Outcome(flux, np.where(known, flux[..., None] >= levels, np.nan).astype(np.float32))


def eventual_numbers(rows: pl.DataFrame, records: pl.DataFrame, time: str) -> pl.Series:
    """Each row's NOAA numbers, with those its patch gains soon after. For labels only."""
    changes = pl.struct("harpnum", pl.col("noaa_ars").list.sum()).rle_id().is_first_distinct()
    gains = (
        records.lazy()
        .filter(changes)
        .select("harpnum", "time", number="noaa_ars")
        .explode("number", empty_as_null=False)
        .join(rows.lazy().select("harpnum", since=time).with_row_index(), on="harpnum")
        .filter(pl.col("time").is_between("since", pl.col("since") + NUMBERING_DELAY))
        .group_by("index")
        .agg(pl.col("number").drop_nulls())
    )
    joined = rows.lazy().select("noaa_ars").with_row_index()
    joined = joined.join(gains, on="index", how="left", maintain_order="left")
    merged = pl.concat_list("noaa_ars", pl.col("number").fill_null([])).list.unique().list.sort()
    return joined.select(merged).collect().to_series()


def label_columns(rows: pl.DataFrame, catalogue: Catalogue, spec: DatasetSpec) -> pl.DataFrame:
    """``label_<h>h`` and ``peak_flux_<h>h`` per horizon, for the regions in ``label_ars``."""
    start = epoch_seconds(rows["obs_end"]) + spec.lead_hours * HOUR_SECONDS
    regions = rows.select("harpnum", noaa_ars="label_ars")
    levels = [LETTER_FLUX["C"], *np.unique(catalogue.coverage["floor_flux"].to_numpy())]
    found = outcome(regions, catalogue, spec.series, start, spec.horizons_hours, levels)
    # A list that starts above C1.0 names the flare when it has one, but cannot tell C from Q.
    certain = ~np.isnan(found.exceeded[..., 0]) | (found.exceeded == 1).any(axis=2)
    names = [f"peak_flux_{hours}h" for hours in spec.horizons_hours]
    fluxes = pl.DataFrame(np.where(certain, found.flux, np.nan), names, orient="row").fill_nan(None)
    return fluxes.select(
        column
        for hours, name in zip(spec.horizons_hours, names, strict=True)
        for column in (class_letter(pl.col(name)).alias(f"label_{hours}h"), pl.col(name))
    )
