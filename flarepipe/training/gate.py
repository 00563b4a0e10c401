"""The promotion gate: a paired bootstrap over the regions of the held-back months."""

from dataclasses import astuple
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from flarepipe import scores, times
from flarepipe.backtest.hindcast import hindcast
from flarepipe.dataset.splits import region_groups
from flarepipe.forecast.schema import GAP
from flarepipe.model import registry
from flarepipe.model.card import Card
from flarepipe.model.registry import Comparison, Decision
from flarepipe.store import Store
from flarepipe.training.fitting import ISSUE_EVERY

BASELINE = "the logistic baseline"
#: Regions that must have flared at a class for it to be judged on.
MIN_FLARING_REGIONS = 5
#: What a model with much less training needs, to show that it is better by more than luck.
JUNIOR_FLARING_REGIONS = 15
_ROW = ["issue_time", "horizon_hours", "series", "harpnum"]


def judge(store: Store, card: Card) -> Decision:
    """Whether a registered model should go into service. Changes nothing."""
    comparisons: list[Comparison] = []
    serving = registry.serving_card(store, card.spec.flux_scale)
    if refusal := card.why_not_live():
        promoted, reason = False, refusal
    elif (serving.spec.flux_scale, serving.synthetic) != (card.spec.flux_scale, card.synthetic):
        comparisons = _compare(store, card, None)
        promoted, reason = decide(card, None, comparisons)
    else:
        comparisons = _compare(store, card, serving)
        promoted, reason = decide(card, serving, comparisons)
    return Decision(
        time=times.now(),
        model_id=card.id,
        by="gate",
        promoted=promoted,
        reason=reason,
        comparisons=comparisons,
    )


def decide(card: Card, serving: Card | None, comparisons: list[Comparison]) -> tuple[bool, str]:
    for result in comparisons:
        if result.high < 0:
            return False, f"Worse than {result.rival} on held-back {result.flare_class}+ flares."
    if serving is None:
        return True, "No model for this flux scale and data was in service."
    if lost := sorted(set(serving.spec.horizons_hours) - set(card.spec.horizons_hours)):
        return False, f"It lacks the {lost[0]}-hour horizon that {serving.id} forecasts."
    junior = card.days < min(365, serving.days / 2) or (
        card.flaring_regions < serving.flaring_regions / 4
    )
    proven = any(
        c.rival == serving.id and c.low > 0 and c.flaring_regions >= JUNIOR_FLARING_REGIONS
        for c in comparisons
    )
    if card.train_end < serving.train_end and not proven:
        return False, f"Its data end before those of {serving.id}, and it is not shown better."
    if junior and not proven:
        return False, (
            f"Trained on {card.days} days and {card.flaring_regions} flaring regions, against "
            f"{serving.days} and {serving.flaring_regions} for {serving.id}, and not shown better."
        )
    if not comparisons:
        return True, "Too few held-back flares to show it worse, and it has the newer data."
    return True, f"Not worse than {' or '.join(c.rival for c in comparisons)} on held-back flares."


def _compare(store: Store, card: Card, serving: Card | None) -> list[Comparison]:
    start, end = card.held_back_from, card.train_end
    rows = _held_back_forecasts(store, card, registry.TRIAL_WEIGHTS, start, end)
    rivals = {BASELINE: rows.select(*_ROW, rival_c="logistic_p_c", rival_m="logistic_p_m")}
    if serving:
        # Last week's model was refitted on most of these months, and would win by having seen
        # them. Its own trial weights had not, so they stand in for it.
        seen = serving.trained_on(start, end)
        weights = registry.TRIAL_WEIGHTS if seen else registry.WEIGHTS
        unseen_from = max(start, serving.held_back_from) if seen else start
        theirs = _held_back_forecasts(store, serving, weights, unseen_from, end)
        rivals[serving.id] = theirs.select(*_ROW, rival_c="p_c", rival_m="p_m")
    results = (_paired(rows.join(other, on=_ROW), name) for name, other in rivals.items())
    return [result for result in results if result]


def _held_back_forecasts(
    store: Store, card: Card, weights: str, start: datetime, end: datetime
) -> pl.DataFrame:
    """Window-based forecasts of the regions that first appeared in the period."""
    last = end - timedelta(hours=card.spec.horizons_hours[-1])
    issue_times = pl.datetime_range(start + GAP, max(last, start + GAP), ISSUE_EVERY, eager=True)
    rows = hindcast(store, card, issue_times.to_list(), weights=weights).filter(scope="region")
    on_both_sides = (pl.col("issue_time") == issue_times[0]).any().over("series", "harpnum")
    return rows.filter(~on_both_sides).filter(pl.col("logistic_p_c").is_not_null())


def _paired(rows: pl.DataFrame, rival: str) -> Comparison | None:
    for letter in "mc":
        known = rows.drop_nulls(f"observed_{letter}").sort(_ROW)
        groups = region_groups(known.select("harpnum", label_ars="noaa_ars"))
        observed = known[f"observed_{letter}"].to_numpy()
        if (flaring := len(np.unique(groups[observed == 1]))) >= MIN_FLARING_REGIONS:
            ours, theirs = (known[f"{who}_{letter}"].to_numpy() for who in ("p", "rival"))
            gains = (theirs - observed) ** 2 - (ours - observed) ** 2
            gain = scores.estimate(scores.Bootstrap(groups).means(gains))
            return Comparison(
                rival=rival,
                flare_class=letter.upper(),
                rows=known.height,
                flaring_regions=flaring,
                **dict(zip(("gain", "low", "high"), astuple(gain), strict=True)),
            )
    return None
