"""The promotion gate: paired bootstraps over the held-back months, for regions and full disk."""

from dataclasses import astuple
from typing import Any

import numpy as np
import polars as pl

from flarepipe import scores, times
from flarepipe.dataset.splits import region_groups
from flarepipe.inputs.delays import GAP
from flarepipe.inputs.past import spaced_times
from flarepipe.model import registry
from flarepipe.model.card import Card, overlaps
from flarepipe.model.predictor import Predictor
from flarepipe.model.service import Comparison, Decision
from flarepipe.store import Store
from flarepipe.training.soundness import ROW, fault_of_final, fault_without_history
from flarepipe.verification.hindcast import hindcast
from flarepipe.verification.sample import OURS, Sample

BASELINE = "the logistic baseline"
#: Regions, or for the full disk blocks of days, that must have flared at a class for it
#: to be judged on.
MIN_FLARING_REGIONS = 5
#: What a model with much less training needs, to show that it is better by more than luck.
PROOF_FLARING_REGIONS = 15
#: The chance of refusing a model that is as good as its rivals. The comparisons share it.
FALSE_REFUSALS = 0.05
_MOST_ISSUES = 750
_WANTED_DISK_BLOCKS, _SHORTEST_BLOCK_DAYS = 10, 2


def judge(store: Store, card: Card) -> Decision:
    """Whether a registered model should go into service. Changes nothing."""
    comparisons: list[Comparison] = []
    serving = registry.serving_card(store, card.spec.flux_scale)
    alike = (serving.spec.flux_scale, serving.synthetic) == (card.spec.flux_scale, card.synthetic)
    rival = serving if alike else None
    if refusal := registry.why_not_live(store, card):
        promoted, reason = False, refusal
    elif rival and rival.regions_id == card.regions_id:
        fault = _fault_of_final_sun(store, card)
        promoted, reason = not fault, fault or "Its region part is the one in service."
    else:
        trial = _held_back_forecasts(store, card, registry.TRIAL_WEIGHTS, card)
        comparisons = _compare(store, card, trial, rival)
        promoted, reason = decide(card, rival, comparisons)
        if promoted and (fault := _fault_of_final(store, card, trial)):
            promoted, reason = False, fault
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
            return False, f"Worse than {result.rival} on held-back {result.subject} flares."
    if serving is None:
        return True, "No model for this flux scale and data was in service."
    if lost := sorted(set(serving.periods["region"]) - set(card.periods["region"])):
        return False, f"It lacks the {lost[0].end_hours}-hour horizon that {serving.id} forecasts."
    much_less_trained = card.days < min(365, serving.days / 2) or (
        card.flaring_regions < serving.flaring_regions / 4
    )
    shown_better = any(
        c.low > 0 and c.flaring_regions >= PROOF_FLARING_REGIONS
        for c in comparisons
        if (c.rival, c.scope) == (serving.id, "region")
    )
    if card.regions_end < serving.regions_end and not shown_better:
        return False, f"Its data end before those of {serving.id}, and it is not shown better."
    if much_less_trained and not shown_better:
        return False, (
            f"Trained on {card.days} days and {card.flaring_regions} flaring regions, against "
            f"{serving.days} and {serving.flaring_regions} for {serving.id}, and not shown better."
        )
    if not comparisons:
        return True, "Too few held-back flares to show it worse, and it has the newer data."
    rivals = " or ".join(dict.fromkeys(c.rival for c in comparisons))
    return True, f"Not worse than {rivals} on held-back flares."


def _fault_of_final(store: Store, card: Card, trial: pl.DataFrame) -> str | None:
    if refusal := registry.why_not_finite(store, card):
        return refusal
    final = _held_back_forecasts(store, card, registry.WEIGHTS, card)
    return fault_of_final(trial, final) or fault_without_history(
        Predictor.load(store, card, registry.TRIAL_WEIGHTS), Predictor.load(store, card)
    )


def _fault_of_final_sun(store: Store, card: Card) -> str | None:
    """For a model whose whole-Sun part alone is new, and was compared when it was chosen.

    It is checked on its own held-back days, as the store may lack those of the region part.
    """
    assert card.whole_sun
    first, last = card.whole_sun.held_back_from, card.whole_sun.trained[-1][1] - card.reach
    issue_times = spaced_times(first, last, _MOST_ISSUES)
    return registry.why_not_finite(store, card) or fault_of_final(
        *(
            hindcast(store, card, issue_times, weights=weights).filter(scope="full_disk")
            for weights in (registry.TRIAL_WEIGHTS, registry.WEIGHTS)
        )
    )


def _compare(
    store: Store, card: Card, trial: pl.DataFrame, serving: Card | None
) -> list[Comparison]:
    """The trial weights against each rival, for each scope and horizon."""
    rows = _comparable(trial)
    rivals = {BASELINE: rows.select(*ROW, rival_p_c="logistic_p_c", rival_p_m="logistic_p_m")}
    if serving:
        # Last week's model was refitted on most of these months, and would win by having seen
        # them. Its own trial weights had not, so they stand in for it.
        seen = overlaps(serving.regions_trained, card.held_back_from, card.regions_end)
        weights = registry.TRIAL_WEIGHTS if seen else registry.WEIGHTS
        theirs = _held_back_forecasts(store, serving, weights, card)
        if seen:
            theirs = _comparable(theirs.filter(pl.col("issue_time") > serving.held_back_from))
        rivals[serving.id] = theirs.select(*ROW, rival_p_c="p_c", rival_p_m="p_m")
    found = []
    for name, other in rivals.items():
        paired = rows.join(other, on=ROW, nulls_equal=True).drop_nulls(["p_c", "rival_p_c"])
        parts = paired.partition_by("scope", "horizon_hours", as_dict=True)
        found += [(name, *gain) for key in sorted(parts) if (gain := _gain(parts[key]))]
    confidence = 1 - FALSE_REFUSALS / max(len(found), 1)
    comparisons = []
    for name, facts, draws in found:
        gain, low, high = astuple(scores.estimate(draws, confidence=confidence))
        comparisons.append(Comparison(rival=name, **facts, gain=gain, low=low, high=high))
    return comparisons


def _held_back_forecasts(store: Store, model: Card, weights: str, judged: Card) -> pl.DataFrame:
    """A model's hindcasts of the months that the judged one held back."""
    first = judged.held_back_from + GAP
    last = judged.regions_end - judged.periods["region"][-1].end
    rows = hindcast(store, model, spaced_times(first, last, _MOST_ISSUES), weights=weights)
    has_disk = model.trial_has_disk or weights == registry.WEIGHTS
    return rows if has_disk else rows.filter(scope="region")


def _comparable(rows: pl.DataFrame) -> pl.DataFrame:
    """The full disk, and the windows of the regions that first appeared in the period."""
    at_first = pl.col("issue_time").is_in(rows["issue_time"].sort().head(1).implode())
    unseen = ~at_first.any().over("series", "harpnum") & pl.col("logistic_p_c").is_not_null()
    return rows.filter(unseen | (pl.col("scope") == "full_disk"))


def _gain(rows: pl.DataFrame) -> tuple[dict[str, Any], np.ndarray] | None:
    """For one scope and horizon: what was compared, and the Brier gain with its resamples."""
    for letter in "mc":
        sample = Sample(rows.sort("issue_time", "series", "harpnum"), letter, blocks=_blocks)
        if (flaring := len(set(sample.blocks[sample.observed == 1]))) >= MIN_FLARING_REGIONS:
            ours, theirs = ((sample.forecast(m) - sample.observed) ** 2 for m in (OURS, "rival"))
            facts = rows.select("scope", "horizon_hours").row(0, named=True)
            facts |= {"flare_class": letter.upper(), "rows": sample.rows.height}
            return facts | {"flaring_regions": flaring}, sample.bootstrap.means(theirs - ours)
    return None


def _blocks(rows: pl.DataFrame) -> np.ndarray:
    """The rows that are resampled together: a region's, or the full disk's of some days."""
    if rows["scope"][0] == "region":
        return region_groups(rows.select("harpnum", label_ars="noaa_ars"))
    days = rows["issue_time"].dt.epoch("d").to_numpy()
    length = max((np.ptp(days) + 1) // _WANTED_DISK_BLOCKS, _SHORTEST_BLOCK_DAYS)
    return (days - days.min()) // length
