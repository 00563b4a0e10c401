"""What the linear baselines see of ``windows × parameters × steps``."""

from collections.abc import Sequence

import numpy as np

from flarepipe.model.scaling import Scaling


def standardise(values: np.ndarray, parameters: Sequence[str], known: np.ndarray) -> np.ndarray:
    """The paper's z-scores: a mean and a deviation per parameter, from the ``known`` windows."""
    records = values[known].transpose(0, 2, 1).reshape(-1, len(parameters))
    return Scaling.fit(records, parameters, signed_log=False).apply(values.copy())


def flattened(windows: np.ndarray) -> np.ndarray:
    return windows.reshape(len(windows), -1)


def last_step(windows: np.ndarray) -> np.ndarray:
    return windows[:, :, -1]


def summaries(windows: np.ndarray) -> np.ndarray:
    """Mean, deviation, skewness and excess kurtosis of each series and of its first difference.

    A constant series has a skewness and a kurtosis of zero.
    """
    columns = []
    for series in windows.astype(np.float64), np.diff(windows.astype(np.float64)):
        mean, deviation = series.mean(-1), series.std(-1)
        varies = deviation > 1e-9
        z = (series - mean[..., None]) / np.where(varies, deviation, np.inf)[..., None]
        columns += [mean, deviation, (z**3).mean(-1), ((z**4).mean(-1) - 3) * varies]
    return np.hstack(columns)


def rocket(windows: np.ndarray, *, kernels: int, seed: int) -> np.ndarray:
    """Two features per random kernel. A window's features depend on no other window."""
    from sktime.transformations.rocket import Rocket

    # By default each series is standardised alone, which would hide how large a region is.
    transform = Rocket(num_kernels=kernels, normalise=False, random_state=seed)
    return transform.fit_transform(windows).to_numpy()
