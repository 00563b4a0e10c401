import numpy as np
import pytest

from flarepipe.model.scaling import Scaling

NAMES = ["TOTPOT", "USFLUX", "R_VALUE"]


def windows():
    size = np.random.default_rng(0).normal(size=(500, 1))
    values = np.stack([1e24 * np.exp(size), 1e22 * np.exp(size), 0 * size], axis=1)
    return np.repeat(values, 60, axis=2).astype(np.float32)


@pytest.mark.parametrize("signed_log", [False, True])
def test_values_near_1e24_and_constants_are_standardised(signed_log):
    scaled = Scaling.fit(windows()[:, :, -1], NAMES, signed_log=signed_log).apply(windows())
    np.testing.assert_allclose(scaled.mean(axis=(0, 2)), 0, atol=1e-4)
    np.testing.assert_allclose(scaled.std(axis=(0, 2)), [1, 1, 0], atol=1e-4)


def test_a_missing_parameter_is_estimated_from_the_others():
    scaling, lacking = Scaling.fit(windows()[:, :, -1], NAMES, signed_log=True), windows()
    lacking[::2, 0] = np.nan
    np.testing.assert_allclose(scaling.apply(lacking), scaling.apply(windows()), atol=0.01)
