"""Hindcasts, and the backtest that scores one model's against the baselines, SWPC and rivals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

from flarepipe.errors import InputError, NotEnoughDataError
from flarepipe.flares.classes import SCALE_CHANGE
from flarepipe.forecast.rows import forecast_rows
from flarepipe.inputs.gather import catalogue_for
from flarepipe.inputs.past import past_issue_times
from flarepipe.model.card import Card, spans_text
from flarepipe.model.predictor import Predictor
from flarepipe.model.registry import WEIGHTS, check_family
from flarepipe.parameters import own_parameters
from flarepipe.store import Store
from flarepipe.swpc.bulletins import read_bulletins
from flarepipe.swpc.importing import read_swpc_files
from flarepipe.times import DAY, SECOND
from flarepipe.verification.outcomes import add_outcomes, with_thresholds
from flarepipe.verification.report import Entry, score_forecasts
from flarepipe.verification.rivals import Rival, add_rival, check_names, read_predictions
from flarepipe.verification.swpc import OTHER_SCALE, add_swpc


def backtest(
    store: Store, card: Card, start: datetime, end: datetime, *, every: timedelta
) -> pl.DataFrame:
    """Hindcasts from ``start`` to just before ``end``, which the model must not have seen."""
    issue_times = past_issue_times(start, end, every)
    check_unseen(card, issue_times)
    forecasts = hindcast(store, card, issue_times)
    if forecasts["p_m"].null_count() == forecasts.height:
        raise NotEnoughDataError("The store has neither SHARP records nor flares for this period.")
    return forecasts


def check_unseen(card: Card, issue_times: Sequence[datetime]) -> None:
    start = issue_times[0]
    # The last days before a span of training reach into it: they are in-sample, and not scored.
    if card.trained_on(start, issue_times[-1] + SECOND):
        raise InputError(
            f"Model {card.id} was trained on {spans_text(card.trained)}, "
            "so this period would flatter it. Choose "
            f"another, or run `flarepipe train --until {start:%Y-%m-%d}` and give the new model's "
            "id to `flarepipe backtest --model ID`."
        )


def hindcast(
    store: Store, card: Card, issue_times: Sequence[datetime], *, weights: str = WEIGHTS
) -> pl.DataFrame:
    """Forecast rows, plus ``observed_*`` and ``<baseline>_p_*`` columns."""
    predictor = Predictor.load(store, card, weights)
    end = issue_times[-1] + card.reach + SECOND
    catalogue = catalogue_for(store, card.spec, issue_times[0], end)
    parts = []
    for inputs in predictor.gather(store, issue_times, catalogue):
        prediction = predictor.predict(inputs)
        baselines = predictor.predict_baselines(inputs, prediction.regions)
        rows = forecast_rows(inputs, prediction, card, synthetic=store.synthetic, beside=baselines)
        parts.append(rows)
    return with_thresholds(add_outcomes(store, pl.concat(parts), catalogue), card)


@dataclass(frozen=True)
class Backtest:
    #: Our rows, with their outcomes and the probabilities of every other method.
    forecasts: pl.DataFrame
    rivals: list[Rival]
    scores: list[Entry]
    notes: list[str]


def compare(
    store: Store,
    cards: Sequence[Card],
    start: datetime,
    end: datetime,
    *,
    every: timedelta,
    files: Sequence[tuple[str, Path]] = (),
    swpc_file: Path | None = None,
) -> Backtest:
    """Score the first model. The others, and the predictions in the named files, are its rivals.

    Every input is checked before the first hindcast is made.
    """
    ours, *others = cards
    check_names([*(card.id for card in cards), *(name for name, _ in files)])
    for card in cards:
        check_family(card)
        check_unseen(card, past_issue_times(start, end, every))
    predictions = {name: read_predictions(path) for name, path in files}
    if swpc_file:
        bulletins = read_swpc_files([swpc_file])
    else:
        bulletins = read_bulletins(store, start - DAY, end)

    notes: list[str] = []

    def hindcasts(card: Card) -> pl.DataFrame:
        rows = backtest(store, card, start, end, every=every)
        notes.extend(_lacking_parameters(card, rows))
        return rows

    forecasts = add_swpc(store, hindcasts(ours), bulletins)
    predictions |= {c.id: hindcasts(c).filter(pl.col("mode") != "in_sample") for c in others}
    rivals = []
    for name, rows in predictions.items():
        forecasts, rival = add_rival(forecasts, name, rows)
        rivals.append(rival)
    notes += _why_swpc_is_absent(forecasts, bulletins)
    return Backtest(forecasts, rivals, score_forecasts(forecasts, rivals), notes)


def _lacking_parameters(card: Card, rows: pl.DataFrame) -> Iterator[str]:
    """A user's own parameter may have been imported for the years of training alone."""
    for name in own_parameters(card.spec.parameters):
        if count := rows["flags"].list.contains(f"missing:{name}").sum():
            yield f"{count:,} rows of {card.id} lack {name}, and estimate it from the others."


def _why_swpc_is_absent(forecasts: pl.DataFrame, bulletins: pl.DataFrame) -> list[str]:
    if bulletins.is_empty():
        return ["SWPC's forecasts for this period are not in the store: `flarepipe import swpc`."]
    if forecasts.select(OTHER_SCALE.any()).item():
        return [
            f"SWPC is not scored before {SCALE_CHANGE:%F}, when it forecast on the old flux scale. "
            "For those days, train and test with FLAREPIPE_FLUX_SCALE=as-reported."
        ]
    if not forecasts["swpc_p_m"].count():
        return ["SWPC is not scored: it needs issues at 00:00 on the days that it forecast."]
    return []
