"""Whether the final weights, which no held-back data can score, are what their trial promised."""

import numpy as np
import polars as pl
from scipy.special import logit

from flarepipe.forecast.schema import PROBABILITIES
from flarepipe.inputs.cases import Cases
from flarepipe.model.card import target_name
from flarepipe.model.predictor import Predictor

ROW = ["issue_time", "horizon_hours", "scope", "series", "harpnum", "noaa_ars"]
# The final weights were fitted to the held-back months too, so their log loss there should be
# below the trial's. This much above it is allowed for chance.
_LOSS_FACTOR, _LOSS_MARGIN = 1.25, 0.01
# A class that never occurred shows in no loss. Its first few flares move it by up to 4 logits.
_LARGEST_SHIFT_LOGITS = 6
_CERTAIN = 1e-9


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
