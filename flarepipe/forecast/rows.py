"""Turning inputs and probabilities into rows of the forecast schema."""

from collections.abc import Iterator, Mapping
from datetime import timedelta

import numpy as np
import polars as pl

from flarepipe import times
from flarepipe.forecast.schema import PROBABILITIES, SCHEMA
from flarepipe.inputs.gather import Inputs
from flarepipe.inputs.status import Status
from flarepipe.model.card import Card
from flarepipe.model.family import Probabilities
from flarepipe.model.predictor import Prediction
from flarepipe.parameters import SIZEABLE_FLUX
from flarepipe.sharp.records import NUMBERED
from flarepipe.sharp.screen import parameter_bits, rejected_names

#: A forecast made later than this after its issue time has seen too much of its period go by.
LIVE_WITHIN = timedelta(hours=3)


def forecast_rows(
    inputs: Inputs,
    prediction: Prediction,
    card: Card,
    *,
    synthetic: bool,
    may_be_live: bool = False,
    beside: Mapping[str, Prediction] | None = None,
) -> pl.DataFrame:
    """The full disk first, then regions by falling risk.

    Each prediction ``beside`` the model's adds the columns ``<name>_p_c`` and so on.
    """
    predictions = {"": prediction} | {f"{name}_": p for name, p in (beside or {}).items()}
    disk = _by_period(_disk_rows(inputs, card), {name: p.disk for name, p in predictions.items()})
    regions = _by_period(
        _region_rows(inputs, card), {name: p.regions for name, p in predictions.items()}
    )
    rows = pl.concat([*disk, *regions], how="diagonal_relaxed")
    extra = [f"{prefix}{name}" for prefix in predictions if prefix for name in PROBABILITIES]
    issued = pl.col("issue_time")
    seen = pl.any_horizontal((issued < b) & (issued + card.reach > a) for a, b in card.trained)
    mode = (
        pl.when(seen)
        .then(pl.lit("in_sample"))
        .when((issued >= times.now() - LIVE_WITHIN) & may_be_live)
        .then(pl.lit("live"))
        .otherwise(pl.lit("hindcast"))
    )
    magnetic = pl.coalesce("fallback", pl.when("doubtful").then(pl.lit(Status.REJECTED.value)))
    lacking = pl.concat_str(magnetic, "history", separator="+", ignore_nulls=True)
    rows = rows.with_columns(
        status=lacking.replace("", Status.OK.value),
        model_id=pl.lit(card.id),
        mode=mode,
        flux_scale=pl.lit(card.spec.flux_scale),
        synthetic=synthetic or card.synthetic,
    )
    order = "issue_time", "horizon_hours", "scope", pl.col("risk").neg()
    rows = rows.sort(order, nulls_last=True, maintain_order=True)
    return rows.select(*(pl.col(name).cast(dtype) for name, dtype in SCHEMA.items()), *extra)


def _by_period(rows: pl.DataFrame, found: Mapping[str, Probabilities]) -> Iterator[pl.DataFrame]:
    """The rows once for each of our periods, with each prefix's probabilities."""
    for period in found[""].periods:
        yield rows.with_columns(
            (
                pl.Series(f"{prefix}p_{letter}", p.of(period, letter), pl.Float64).fill_nan(None)
                for prefix, p in found.items()
                if period in p.periods
                for letter in "cmx"
            ),
            risk=pl.Series(found[""].headline("m")).fill_nan(None),
            **period.columns(),
        )


def _disk_rows(inputs: Inputs, card: Card) -> pl.DataFrame:
    history = (
        pl.when(~pl.col("has_history"))
        .then(pl.lit(Status.NO_FLARE_HISTORY.value))
        .when(~pl.col("full_history"))
        .then(pl.lit(Status.SHORT_FLARE_HISTORY.value))
    )
    read = {name.partition("_")[0] for name in card.sun_features}
    flags = pl.concat_list(
        pl.when(~pl.col(f"has_{source}") & (source in read)).then(pl.lit(flag))
        for source, flag in (("radio", "no_radio_flux"), ("swpc", "no_swpc_forecast"))
    )
    return inputs.issues.with_columns(
        scope=pl.lit("full_disk"), history=history, flags=flags.list.drop_nulls()
    )


def _region_rows(inputs: Inputs, card: Card) -> pl.DataFrame:
    # The network is trained for patches without a number, so those are no fallback.
    lacks_history = ~pl.col("has_history") & (NUMBERED | pl.col("fallback").is_not_null())
    last = np.zeros((inputs.regions.height, len(card.spec.parameters)), np.float32)
    last[inputs.has_window] = inputs.windows[:, :, -1]
    cautions = [
        (~NUMBERED, "unnumbered"),
        (~NUMBERED & (pl.col("flux") < SIZEABLE_FLUX), "small"),
        (pl.col("by_position"), "numbered_by_position"),
        (pl.col("frozen"), "frozen"),
    ]
    for name in rejected_names(inputs.regions.select(pl.col("rejected").bitwise_or()).item() or 0):
        cautions.append((pl.col("rejected") & parameter_bits([name]) > 0, f"rejected:{name}"))
    for name, values in zip(card.spec.parameters, last.T, strict=True):
        low, high = card.ranges.get(name, (-np.inf, np.inf))
        tests = {"missing": np.isnan(values), "below": values < low, "above": values > high}
        for word, found in tests.items():
            if (found := found & inputs.has_window).any():
                cautions.append((pl.lit(pl.Series(found)), f"{word}:{name}"))
    flags = pl.concat_list(pl.when(found).then(pl.lit(flag)) for found, flag in cautions)
    return inputs.regions.with_columns(
        scope=pl.lit("region"),
        history=pl.when(lacks_history).then(pl.lit(Status.NO_FLARE_HISTORY.value)),
        flags=flags.list.drop_nulls(),
    )
