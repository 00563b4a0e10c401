"""What happened after each forecast row, and what had happened just before it."""

from datetime import timedelta

import numpy as np
import polars as pl

from flarepipe.dataset.labels import outcome
from flarepipe.flares.catalogue import Catalogue
from flarepipe.forecast.schema import PROBABILITIES
from flarepipe.frames import epoch_seconds
from flarepipe.inputs.delays import GAP
from flarepipe.inputs.hindsight import in_hindsight
from flarepipe.model.card import Card
from flarepipe.parameters import Series
from flarepipe.store import Store

OBSERVED = ["observed_c", "observed_m", "observed_x"]
PERSISTENCE = [f"persistence_{name}" for name in PROBABILITIES]


def add_outcomes(store: Store, forecasts: pl.DataFrame, catalogue: Catalogue) -> pl.DataFrame:
    """Add ``observed_*``, 1 or 0 and null where the catalogue cannot tell, and ``persistence_*``.

    Persistence forecasts what the period of the same length that ended at the cutoff brought.
    """
    found = np.full((forecasts.height, 6), np.nan)
    length = (pl.col("valid_end") - pl.col("valid_start")).dt.total_hours()
    groups = forecasts.with_row_index().group_by("scope", "series", hours=length)
    for (scope, named, hours), rows in groups:
        series: Series = named or "definitive"
        then = later = rows if scope == "region" else None
        if scope == "region":
            later = in_hindsight(store, rows, series)
        start = epoch_seconds(rows["valid_start"])
        before = epoch_seconds(rows["issue_time"] - GAP - timedelta(hours=hours))
        found[rows["index"].to_numpy()] = np.hstack(
            [
                outcome(later, catalogue, series, start, [hours]).exceeded[:, 0],
                outcome(then, catalogue, series, before, [hours]).exceeded[:, 0],
            ]
        )
    return forecasts.hstack(
        pl.DataFrame(found, OBSERVED + PERSISTENCE, orient="row").fill_nan(None)
    )


def with_thresholds(forecasts: pl.DataFrame, card: Card) -> pl.DataFrame:
    """Add what was fixed in training: ``climatology_p_*``, and ``hss_threshold_*``."""
    columns = [f"climatology_{name}" for name in PROBABILITIES]
    columns += [f"hss_threshold_{letter}" for letter in "cmx"]
    fixed = pl.DataFrame(
        [
            (scope, period.end_hours, *thresholds.base_rate[index], *thresholds.hss[index])
            for scope, thresholds in card.thresholds.items()
            for index, period in enumerate(card.periods[scope])
        ],
        [("scope", pl.String), ("horizon_hours", pl.Int32), *((c, pl.Float64) for c in columns)],
        orient="row",
    )
    return forecasts.join(fixed, on=["scope", "horizon_hours"], how="left", maintain_order="left")
