"""A whole backtest: one model against the baselines, SWPC, other models and users' predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

from flarepipe.flares.classes import SCALE_CHANGE
from flarepipe.model.card import Card
from flarepipe.model.registry import check_family
from flarepipe.parameters import own_parameters
from flarepipe.store import Store
from flarepipe.swpc.bulletins import read_bulletins
from flarepipe.swpc.importing import read_swpc_files
from flarepipe.times import DAY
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
    return Comparison(forecasts, rivals, score_forecasts(forecasts, rivals), notes)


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
