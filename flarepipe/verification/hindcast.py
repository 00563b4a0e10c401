"""The forecasts that a model would have issued, with its baselines' and what then happened."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import polars as pl

from flarepipe.errors import InputError, NotEnoughDataError
from flarepipe.forecast.rows import forecast_rows
from flarepipe.inputs.gather import catalogue_for
from flarepipe.model.card import Card, spans_text
from flarepipe.model.predictor import Predictor
from flarepipe.model.registry import WEIGHTS
from flarepipe.store import Store
from flarepipe.times import SECOND
from flarepipe.verification.outcomes import add_outcomes, with_thresholds
from flarepipe.verification.schedule import past_issue_times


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
