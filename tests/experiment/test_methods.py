from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import StandardScaler

from flarepipe.experiment import methods
from flarepipe.experiment.plan import FULL, METHODS, TRAIN_SHARE
from flarepipe.experiment.results import score
from flarepipe.experiment.run import Trial
from flarepipe.experiment.sample import Fold
from flarepipe.network.loop import one_thread

PLAN = FULL.model_copy(update={"rocket_kernels": 50, "loop": replace(FULL.loop, epochs=10)})
INDEX = np.arange(150)
FOLD = Fold(INDEX < 90, (INDEX >= 90) & (INDEX < 110), INDEX >= 110)
TARGETS = INDEX % 2


def windows(seed=0):
    return np.random.default_rng(seed).normal(size=(150, 3, 12)).astype(np.float32)


def fitted(method, values, targets):
    trial = Trial(PLAN, "random", 0, ("A", "B", "C"), values, {}, {TRAIN_SHARE: FOLD})
    with one_thread():
        return trial.fit(method, targets, FOLD)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns_and_takes_nothing_from_the_test_side(method):
    values = (windows() + 1.5 * TARGETS[:, None, None].astype(np.float32)) * np.float32(1e22)
    first = fitted(method, values, TARGETS)
    assert (first.predicted == TARGETS)[FOLD.test].mean() >= 0.85

    values[130:] *= 1000
    second = fitted(method, values, np.where(FOLD.test, 1 - TARGETS, TARGETS))
    assert second.choice == first.choice
    np.testing.assert_array_equal(second.predicted[:130], first.predicted[:130])


def test_z_scores_come_from_the_known_windows_over_all_steps():
    values = windows() + INDEX[:, None, None].astype(np.float32)
    known = values[FOLD.fitting]
    expected = (values - known.mean((0, 2))[:, None]) / known.std((0, 2))[:, None]
    scaled = methods.standardise(values, ["A", "B", "C"], FOLD.fitting)
    np.testing.assert_allclose(scaled, expected, atol=1e-4)


def test_summaries_are_scipys_moments_and_finite_for_a_constant_series():
    values = windows().astype(np.float64)
    moments = np.mean, np.std, stats.skew, stats.kurtosis
    expected = np.hstack([m(series, -1) for series in (values, np.diff(values)) for m in moments])
    np.testing.assert_allclose(methods.summaries(values), expected, atol=1e-9)
    constant = methods.summaries(np.full((1, 1, 60), 0.1, np.float32))
    np.testing.assert_allclose(constant, [[0.1, 0, 0, 0, 0, 0, 0, 0]], atol=1e-7)


def test_the_dual_ridge_is_scikit_learns_ridge_classifier():
    columns, targets = methods.flattened(windows()).astype(np.float64), INDEX % 5 // 2
    ours = methods.fit_ridge(columns, targets, FOLD)
    known = targets[FOLD.fitting]
    scaler = StandardScaler().fit(
        columns[FOLD.fitting], sample_weight=1 / np.bincount(known)[known]
    )
    scaled = scaler.transform(columns)
    theirs = RidgeClassifier(ours.choice, class_weight="balanced").fit(scaled[FOLD.fitting], known)
    np.testing.assert_array_equal(ours.predicted, theirs.predict(scaled))


def test_scores_of_a_confusion_matrix_with_a_class_never_predicted():
    scores = score([[6, 2, 0], [1, 3, 0], [0, 3, 0]], ["Q", "M", "X"])
    assert scores == pytest.approx(
        {"accuracy": 9 / 15, "balanced_accuracy": 0.5, "n_test": 15}
        | {"precision_Q": 6 / 7, "recall_Q": 3 / 4, "f1_Q": 12 / 15}
        | {"precision_M": 3 / 8, "recall_M": 3 / 4, "f1_M": 1 / 2}
        | {"precision_X": 0, "recall_X": 0, "f1_X": 0}
    )
