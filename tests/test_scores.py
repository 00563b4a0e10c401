import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from flarepipe import scores


def sample(seed, rows=400):
    rng = np.random.default_rng(seed)
    forecast = rng.beta(1, 3, rows).round(2)  # with ties
    return forecast, (rng.random(rows) < forecast).astype(float), rng.integers(8, size=rows)


@given(st.integers(0, 10_000))
def test_scores_equal_scikit_learns_on_the_sample_and_on_a_resample(seed):
    forecast, observed, blocks = sample(seed)
    bootstrap, yes = scores.Bootstrap(blocks), forecast >= 0.3
    ours = np.array(
        [
            scores.brier_skill(forecast, observed, bootstrap),
            *scores.ranking_scores(forecast, observed, bootstrap),
            scores.true_skill(yes, observed, bootstrap),
            scores.heidke_skill(yes, observed, bootstrap),
        ]
    )
    drawn = np.array([bootstrap.means(blocks == b) * bootstrap.sums(blocks >= 0) for b in range(8)])
    for draw in 0, 1, scores.RESAMPLES:
        weights = {"sample_weight": (drawn[:, draw] / np.bincount(blocks))[blocks]}
        theirs = [
            metrics.r2_score(observed, forecast, **weights),
            metrics.roc_auc_score(observed, forecast, **weights),
            metrics.average_precision_score(observed, forecast, **weights),
            metrics.balanced_accuracy_score(observed, yes, adjusted=True, **weights),
            metrics.cohen_kappa_score(observed, yes, **weights),
        ]
        np.testing.assert_allclose(ours[:, draw], theirs)


def test_many_events_keep_their_exact_scores_and_nearly_their_intervals(monkeypatch):
    forecast, observed, blocks = sample(0, 8000)
    forecast += np.random.default_rng(1).random(8000) / 100
    bootstrap = scores.Bootstrap(blocks)
    coarse = np.array(scores.ranking_scores(forecast, observed, bootstrap))
    monkeypatch.setattr(scores, "_RESAMPLED_THRESHOLDS", 8000)
    exact = np.array(scores.ranking_scores(forecast, observed, bootstrap))
    np.testing.assert_allclose(coarse[:, 0], exact[:, 0])
    np.testing.assert_allclose(coarse, exact, atol=0.1 * exact.std(axis=1).min() + 1e-3)


def test_ranking_many_events_does_not_hold_every_resample_at_once():
    events = 5000
    forecast, observed = np.linspace(0, 1, 2 * events), np.tile([0.0, 1.0], events)
    bootstrap = scores.Bootstrap(np.arange(2 * events) // 1000)
    tracemalloc.start()
    try:
        scores.ranking_scores(forecast, observed, bootstrap)
        assert tracemalloc.get_traced_memory()[1] < 8 * events * scores.RESAMPLES
    finally:
        tracemalloc.stop()


def test_repeating_rows_within_their_blocks_does_not_narrow_an_interval():
    once, tenfold = (
        scores.estimate(scores.brier_skill(forecast, observed, scores.Bootstrap(blocks)))
        for forecast, observed, blocks in (sample(0), np.tile(sample(0), 10))
    )
    assert once.low < once.value < once.high
    assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high))


def test_no_events_give_no_score_and_few_blocks_no_interval():
    forecast, observed, blocks = sample(0)
    skill = scores.brier_skill(forecast, 0 * observed, scores.Bootstrap(blocks))
    assert scores.estimate(skill).value is None
    found = scores.estimate(scores.brier_skill(forecast, observed, scores.Bootstrap(blocks % 2)))
    assert (found.value > 0, found.low) == (True, None)


def test_reliability_tells_a_calibrated_forecast_from_a_doubled_one():
    forecast, observed, blocks = sample(0, 20_000)

    def within(probabilities):
        table = scores.reliability(probabilities, observed, scores.Bootstrap(blocks))
        return np.mean([row["low"] <= row["forecast"] <= row["high"] for row in table])

    assert within(forecast) > 0.85
    assert within(np.minimum(2 * forecast, 1)) < 0.3


def test_the_best_heidke_threshold_separates_what_can_be_separated():
    forecast = np.array([0.1, 0.2, 0.3, 0.4])
    assert scores.best_heidke_threshold(forecast, np.array([0, 0, 1, 1])) == 0.21
