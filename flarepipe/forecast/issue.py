"""Issuing one forecast from the store."""

from contextlib import suppress
from datetime import datetime, timedelta

import polars as pl

from flarepipe import times
from flarepipe.console import notice
from flarepipe.errors import DamagedFileError, InputError, NotEnoughDataError
from flarepipe.forecast.archive import keep_forecast, previous_forecast, standing_forecast
from flarepipe.forecast.explaining import Working, change_since, explain
from flarepipe.forecast.explanation import Explanation
from flarepipe.forecast.rows import forecast_rows
from flarepipe.forecast.schema import flag_automatic
from flarepipe.inputs.gather import catalogue_for
from flarepipe.model.card import Card
from flarepipe.model.predictor import Predictor
from flarepipe.model.registry import card_in_service, keep_in_store
from flarepipe.settings import Settings
from flarepipe.store import Store

_LONGEST_COMPARISON = timedelta(days=3)
_CLOCK_SKEW = timedelta(minutes=5)


def compute_forecast(store: Store, card: Card, at: datetime) -> pl.DataFrame:
    """A model's forecast for one issue time, without storing it."""
    return _compute(store, card, at)[0]


def _compute(store: Store, card: Card, at: datetime) -> tuple[pl.DataFrame, Working]:
    catalogue = catalogue_for(store, card.spec, at - _LONGEST_COMPARISON, at)
    predictor = Predictor.load(store, card)
    (inputs,) = predictor.gather(store, [at], catalogue)
    prediction = predictor.predict(inputs)
    rows = forecast_rows(inputs, prediction, card, synthetic=store.synthetic, may_be_live=True)
    return rows, Working(store, card, predictor, catalogue, inputs, prediction.regions)


def _explain(working: Working, at: datetime) -> Explanation | None:
    """None, after a warning, if it fails: the forecast matters more than its explanation."""
    try:
        change = None
        with suppress(DamagedFileError):
            earlier = previous_forecast(working.store, at)
            if earlier is not None and at - earlier["issue_time"][0] <= _LONGEST_COMPARISON:
                change = change_since(earlier, working)
        return explain(working, change)
    except Exception as error:
        notice(f"Warning: the forecast could not be explained ({type(error).__name__}: {error}).")
        return None


def issue_forecast(
    store: Store,
    settings: Settings,
    at: datetime | None = None,
    *,
    publish_gaps: bool = True,
    automatic: bool = False,
) -> pl.DataFrame:
    """Forecast with the model in service and keep the result. A repeat returns the stored one.

    A forecast that has no data at all is refused: kept, it would stand in the way of a real one
    for the same time. ``publish_gaps`` keeps a live one, so that readers see the outage.
    ``automatic`` is for the updates that nobody asked for by hand, and flags their rows.
    """
    at = issue_time(at)
    card = card_in_service(store, settings.flux_scale)
    if (standing := standing_forecast(store, at, card.id)) is not None:
        notice(
            f"The forecast for {at:%F %H:%M} UTC was already issued, and is never rewritten. For a "
            f"fresh one, give --at another time, such as {times.now():%FT%H:%M:%S}. "
            "`flarepipe backtest` recomputes a past one."
        )
        return standing
    forecast, working = _compute(store, card, at)
    if forecast["p_m"].is_null().all() and not (publish_gaps and forecast["mode"][0] == "live"):
        raise NotEnoughDataError(
            f"{store.home} has too few SHARP records and flares to forecast {at:%Y-%m-%d %H:%M} "
            f"UTC ({forecast['status'][0]}). "
            "`flarepipe run` fetches today's; `flarepipe fetch` fetches a past period."
        )
    keep_in_store(store, card)
    explained = _explain(working, at)
    return keep_forecast(store, flag_automatic(forecast) if automatic else forecast, explained)


def issue_time(at: datetime | None) -> datetime:
    """The given time to the second, or else the start of the present hour."""
    if at is None:
        return times.now().replace(minute=0, second=0, microsecond=0)
    at = times.as_utc(at).replace(microsecond=0)
    if at > times.now() + _CLOCK_SKEW:
        raise InputError(f"{at:%Y-%m-%d %H:%M} UTC is in the future; nothing is observed for it.")
    return at
