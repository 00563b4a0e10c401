"""What happened after each forecast row, and what had happened just before it."""

from datetime import timedelta

import numpy as np
import polars as pl

from flarepipe.dataset.labels import NUMBERING_DELAY, eventual_numbers, outcome
from flarepipe.flares.catalogue import Catalogue
from flarepipe.forecast.schema import GAP, PROBABILITIES
from flarepipe.frames import epoch_seconds
from flarepipe.model.card import Card
from flarepipe.parameters import Series
from flarepipe.sharp.records import read_records
from flarepipe.store import Store

OBSERVED = ["observed_c", "observed_m", "observed_x"]
PERSISTENCE = [f"persistence_{name}" for name in PROBABILITIES]


def add_outcomes(store: Store, forecasts: pl.DataFrame, catalogue: Catalogue) -> pl.DataFrame:
    """Add ``observed_*``, 1 or 0 and null where the catalogue cannot tell, and ``persistence_*``.

    Persistence forecasts what the period of the same length that ended at the cutoff brought.
    """
    found = np.full((forecasts.height, 6), np.nan)
    groups = forecasts.with_row_index().group_by("scope", "series", "horizon_hours")
    for (scope, named, hours), rows in groups:
        series: Series = named or "definitive"
        then = later = rows if scope == "region" else None
        if scope == "region":
            later = in_hindsight(store, rows, series)
        start = epoch_seconds(rows["valid_start"])
        before = start - int((GAP + timedelta(hours=hours)).total_seconds())
        found[rows["index"].to_numpy()] = np.hstack(
            [
                outcome(later, catalogue, series, start, [hours]).exceeded[:, 0],
                outcome(then, catalogue, series, before, [hours]).exceeded[:, 0],
            ]
        )
    return forecasts.hstack(
        pl.DataFrame(found, OBSERVED + PERSISTENCE, orient="row").fill_nan(None)
    )


def in_hindsight(store: Store, rows: pl.DataFrame, series: Series) -> pl.DataFrame:
    """Region rows with the numbers that live patches gained soon after. For outcomes only."""
    if series != "nrt":
        return rows
    rows = rows.with_columns(cutoff=pl.col("issue_time") - GAP)
    first, last = rows.select(pl.min("cutoff"), last=pl.max("cutoff")).row(0)
    records = read_records(store, "nrt", first, last + NUMBERING_DELAY, columns=["noaa_ars"])
    return rows.with_columns(noaa_ars=eventual_numbers(rows, records, "cutoff"))


def with_thresholds(forecasts: pl.DataFrame, card: Card) -> pl.DataFrame:
    """Add what was fixed in training: ``climatology_p_*``, and ``hss_threshold_*``."""
    columns = [f"climatology_{name}" for name in PROBABILITIES]
    columns += [f"hss_threshold_{letter}" for letter in "cmx"]
    fixed = pl.DataFrame(
        [
            (scope, hours, *thresholds.base_rate[index], *thresholds.hss[index])
            for scope, thresholds in card.thresholds.items()
            for index, hours in enumerate(card.spec.horizons_hours)
        ],
        [("scope", pl.String), ("horizon_hours", pl.Int32), *((c, pl.Float64) for c in columns)],
        orient="row",
    )
    return forecasts.join(fixed, on=["scope", "horizon_hours"], how="left", maintain_order="left")
