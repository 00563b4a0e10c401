"""A whole backtest: one model against the baselines, SWPC, other models and users' predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

from flarepipe.flares.classes import SCALE_CHANGE
from flarepipe.model.card import Card
from flarepipe.store import Store
from flarepipe.swpc.bulletins import read_bulletins
from flarepipe.swpc.importing import read_swpc_files
from flarepipe.verification.hindcast import backtest, check_unseen
from flarepipe.verification.report import Entry, score_forecasts
from flarepipe.verification.rivals import Rival, add_rival, check_names, read_predictions
from flarepipe.verification.schedule import past_issue_times
from flarepipe.verification.swpc import OTHER_SCALE, add_swpc


@dataclass(frozen=True)
class Comparison:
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
) -> Comparison:
    """Score the first model. The others, and the predictions in the named files, are its rivals.

    Every input is checked before the first hindcast is made.
    """
    ours, *others = cards
    check_names([*(card.id for card in cards), *(name for name, _ in files)])
    for card in cards:
        check_unseen(card, past_issue_times(start, end, every))
    predictions = {name: read_predictions(path) for name, path in files}
    if swpc_file:
        bulletins = read_swpc_files([swpc_file])
    else:
        bulletins = read_bulletins(store, start - timedelta(days=1), end)

    forecasts = add_swpc(store, backtest(store, ours, start, end, every=every), bulletins)
    rivals = []
    for name, rows in (
        *predictions.items(),
        *((card.id, backtest(store, card, start, end, every=every)) for card in others),
    ):
        forecasts, rival = add_rival(forecasts, name, rows)
        rivals.append(rival)
    scores = score_forecasts(forecasts, rivals)
    return Comparison(forecasts, rivals, scores, _why_swpc_is_absent(forecasts, bulletins))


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
