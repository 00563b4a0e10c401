"""Issuing and verifying the shadows, so that nothing they do reaches the real forecast."""

import threading
from collections.abc import Callable
from datetime import timedelta
from functools import partial

import polars as pl

from flarepipe import times
from flarepipe.console import notice
from flarepipe.errors import FlarepipeError, redact
from flarepipe.forecast.archive import keep_forecast, standing_forecast
from flarepipe.forecast.issue import compute_forecast
from flarepipe.forecast.schema import PROBABILITIES
from flarepipe.model import registry
from flarepipe.settings import Settings
from flarepipe.shadows.roster import ROSTER, failures, note_run
from flarepipe.store import Store
from flarepipe.verification import verify

TIME_LIMIT = timedelta(minutes=10)


def run_shadows(store: Store, settings: Settings, forecast: pl.DataFrame) -> None:
    """Have each shadow forecast the real forecast's time, and score its earlier forecasts.

    Call it once the real one is published. A failure is kept for `flarepipe status`, not raised.
    """
    at = forecast["issue_time"][0]
    try:
        for model_id in ROSTER.read(store):
            # Noted first, in case the model takes the whole process down.
            note_run(store, model_id, at, "Its run has not finished.")
            failure = _failure_of(partial(_run, store, settings, model_id, forecast))
            note_run(store, model_id, at, failure)
        warnings = failures(store)
    except Exception as error:
        warnings = [f"The shadow models did not run. {redact(str(error))}"]
    for warning in warnings:
        notice(f"Warning: {warning}")


def _run(store: Store, settings: Settings, model_id: str, real: pl.DataFrame) -> None:
    own, issue = store.shadow(model_id), real.row(0, named=True)
    at, wanted = issue["issue_time"], issue["mode"] == "live" and issue["model_id"] != model_id
    try:
        if wanted and standing_forecast(own, at, model_id) is None:
            card = registry.check_scale(registry.read_card(store, model_id), issue["flux_scale"])
            keep_forecast(own, _checked(compute_forecast(store, card, at), real))
    finally:
        verify(own, settings)


def _checked(forecast: pl.DataFrame, real: pl.DataFrame) -> pl.DataFrame:
    if not forecast.select(pl.all_horizontal(pl.col(PROBABILITIES).is_between(0, 1).all())).item():
        raise FlarepipeError("It gave probabilities outside 0 to 1.")
    regions = [rows.filter(scope="region")["p_m"].count() for rows in (forecast, real)]
    if regions[1] and not regions[0]:
        raise FlarepipeError("It gave no region a probability, though the model in service did.")
    return forecast


def _failure_of(work: Callable[[], None]) -> str | None:
    """Why the work failed; None if it did not.

    In a thread of its own it can be given up on, and even SystemExit can be caught, while an
    operator's Ctrl-C still goes to the caller.
    """
    outcome: list[str | None] = [f"It took over {times.duration(TIME_LIMIT)}."]

    def guarded() -> None:
        try:
            work()
        except FlarepipeError as error:
            outcome.append(str(error))
        except BaseException as error:
            outcome.append(f"{type(error).__name__}: {redact(str(error))}.")
        else:
            outcome.append(None)

    thread = threading.Thread(target=guarded, daemon=True)
    thread.start()
    thread.join(TIME_LIMIT.total_seconds())
    return outcome[-1]
