"""The promotion gate: paired bootstraps over the held-back months, for regions and full disk.

The final weights, which no held-back data can score, must also be what their trial promised.
"""

from collections.abc import Callable
from dataclasses import astuple
from typing import Any

import numpy as np
import polars as pl
from scipy.special import logit

from flarepipe import scores
from flarepipe.dataset.splits import region_groups
from flarepipe.forecast.schema import PROBABILITIES
from flarepipe.inputs.cases import Cases
from flarepipe.inputs.delays import GAP
from flarepipe.inputs.past import spaced_times
from flarepipe.model import registry
from flarepipe.model.card import Card, overlaps, target_name
from flarepipe.model.predictor import Predictor
from flarepipe.model.service import Decision, Gain
from flarepipe.store import Store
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

ROW = ["issue_time", "valid_start", "horizon_hours", "scope", "series", "harpnum", "noaa_ars"]
# The final weights were fitted to the held-back months too, so their log loss there should be
# below the trial's. This much above it is allowed for chance.
_LOSS_FACTOR, _LOSS_MARGIN = 1.25, 0.01
# A class that never occurred shows in no loss. Its first few flares move it by up to 4 logits.
_LARGEST_SHIFT_LOGITS = 6
_CERTAIN = 1e-9


def judge(store: Store, card: Card) -> Decision:
    """Whether a registered model should go into service. Changes nothing."""
    comparisons: list[Gain] = []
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
        model_id=card.id,
        by="gate",
        promoted=promoted,
        reason=reason,
        comparisons=comparisons,
    )


def decide(card: Card, serving: Card | None, comparisons: list[Gain]) -> tuple[bool, str]:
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


def _compare(store: Store, card: Card, trial: pl.DataFrame, serving: Card | None) -> list[Gain]:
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
    found: list[tuple[dict[str, Any], np.ndarray]] = []
    for name, other in rivals.items():
        paired = rows.join(other, on=ROW, nulls_equal=True).drop_nulls(["p_c", "rival_p_c"])
        for (scope, hours), part in sorted(paired.group_by("scope", "horizon_hours")):
            if gain := brier_gain(part.sort("issue_time", "series", "harpnum"), _blocks):
                found.append(
                    (gain[0] | {"rival": name, "scope": scope, "horizon_hours": hours}, gain[1])
                )
    confidence = 1 - FALSE_REFUSALS / max(len(found), 1)
    comparisons = []
    for facts, draws in found:
        gain, low, high = astuple(scores.estimate(draws, confidence=confidence))
        comparisons.append(Gain(**facts, gain=gain, low=low, high=high))
    return comparisons


def _held_back_forecasts(store: Store, model: Card, weights: str, judged: Card) -> pl.DataFrame:
    """A model's hindcasts of the months that the judged one held back."""
    first = judged.held_back_from + GAP
    last = judged.regions_end - judged.periods["region"][-1].end
    rows = hindcast(store, model, spaced_times(first, last, _MOST_ISSUES), weights=weights)
    rows = rows.filter(pl.col("valid_end") <= judged.regions_end)  # days 2 and 3 reach further
    has_disk = model.trial_has_disk or weights == registry.WEIGHTS
    return rows if has_disk else rows.filter(scope="region")


def _comparable(rows: pl.DataFrame) -> pl.DataFrame:
    """The full disk, and the windows of the regions that first appeared in the period."""
    at_first = pl.col("issue_time").is_in(rows["issue_time"].sort().head(1).implode())
    unseen = ~at_first.any().over("series", "harpnum") & pl.col("logistic_p_c").is_not_null()
    return rows.filter(unseen | (pl.col("scope") == "full_disk"))


def brier_gain(
    rows: pl.DataFrame, blocks: Callable[[pl.DataFrame], np.ndarray]
) -> tuple[dict[str, Any], np.ndarray] | None:
    """What was compared, and ``rival``'s Brier score minus ours with its resamples.

    M flares decide if enough blocks had one, and otherwise C flares. None if neither can.
    """
    for letter in "mc":
        sample = Sample(rows, letter, required=["rival"], blocks=blocks)
        if (flaring := len(set(sample.blocks[sample.observed == 1]))) >= MIN_FLARING_REGIONS:
            ours, theirs = ((sample.forecast(m) - sample.observed) ** 2 for m in (OURS, "rival"))
            facts = {"flare_class": letter.upper(), "rows": len(ours), "flaring_regions": flaring}
            return facts, sample.bootstrap.means(theirs - ours)
    return None


def _blocks(rows: pl.DataFrame) -> np.ndarray:
    """The rows that are resampled together: a region's, or the full disk's of some days."""
    if rows["scope"][0] == "region":
        return region_groups(rows.select("harpnum", label_ars="noaa_ars"))
    days = rows["issue_time"].dt.epoch("d").to_numpy()
    length = max((np.ptp(days) + 1) // _WANTED_DISK_BLOCKS, _SHORTEST_BLOCK_DAYS)
    return (days - days.min()) // length


def fault_of_final(trial: pl.DataFrame, final: pl.DataFrame) -> str | None:
    """From both weights' hindcasts of the held-back months: what is wrong, or None."""
    rows = trial.join(final.select(*ROW, *PROBABILITIES), on=ROW, suffix="_final", nulls_equal=True)
    if rows["p_m"].null_count() == rows.height:
        return "Its trial weights give no forecast for the held-back months."
    for letter in "cmx":
        before, after = (pl.col(f"p_{letter}{suffix}") for suffix in ("", "_final"))
        observed = pl.col(f"observed_{letter}")
        allowed = _LOSS_FACTOR * _log_loss(before, observed) + _LOSS_MARGIN
        shift = (_logit(after) - _logit(before)).abs().median()
        # Each status has its own part of the model, and few rows of its own to score.
        tests = [
            ("give no", [], after.is_null().any()),
            ("are much worse than the trial's at the", [], _log_loss(after, observed) > allowed),
            ("are far from the trial's in the", ["status"], shift > _LARGEST_SHIFT_LOGITS),
        ]
        for words, apart, failed in tests:
            groups = rows.filter(before.is_not_null()).group_by("scope", "horizon_hours", *apart)
            if (found := groups.agg(failed=failed).filter("failed")).height:
                scope, hours = min(found.select("scope", "horizon_hours").rows())
                return f"Its final weights {words} {target_name(scope, hours, letter)} forecast."
    return None


def fault_without_history(trial: Predictor, final: Predictor) -> str | None:
    """The same for a patch without a number, of which the held-back months may have none.

    The patch is made up: all of its parameters are missing, and so are taken as average.
    """
    spec = final.design.spec
    window = np.full((1, len(spec.parameters), spec.steps), np.nan, np.float32)
    features = pl.DataFrame({name: [np.nan] for name in final.design.region_features})
    patch = Cases(pl.DataFrame({"harpnum": [0]}), window, features)
    forecasts = (predictor.family.predict(patch).astype(float) for predictor in (trial, final))
    before, after = (logit(p.clip(_CERTAIN, 1 - _CERTAIN)) for p in forecasts)
    if np.abs(after - before).max() <= _LARGEST_SHIFT_LOGITS:
        return None
    return "Its final weights are far from the trial's for a patch without flare history."


def _logit(probability: pl.Expr) -> pl.Expr:
    probability = probability.clip(_CERTAIN, 1 - _CERTAIN)
    return (probability / (1 - probability)).log()


def _log_loss(probability: pl.Expr, observed: pl.Expr) -> pl.Expr:
    return -(1 - observed - probability).abs().clip(_CERTAIN).log().mean()
