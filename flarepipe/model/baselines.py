"""The logistic regressions that every model is measured against. Each model carries its own."""

import numpy as np
import torch
from torch import Tensor, nn

from flarepipe.model.scaling import Scaling
from flarepipe.network.forecaster import LAST_HOUR_STEPS
from flarepipe.network.ordered import CLASSES


def last_hour_means(windows: np.ndarray, scaling: Scaling) -> np.ndarray:
    """``asinh(3x / median|x|)`` of each parameter, averaged over the last five records."""
    parts = np.array_split(windows[:, :, -LAST_HOUR_STEPS:], len(windows) // 50_000 + 1)
    return np.concatenate([scaling.apply(part.copy()).mean(axis=2) for part in parts])


class Logistic(nn.Module):
    """One L2 logistic regression (C = 0.01) per horizon and class, on standardised features."""

    weight: Tensor
    bias: Tensor

    def __init__(self, features: int, horizons: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(features, horizons, len(CLASSES)))
        self.register_buffer("bias", torch.zeros(horizons, len(CLASSES)))

    def forward(self, features: Tensor) -> Tensor:
        return (torch.tensordot(features, self.weight, 1) + self.bias).sigmoid()

    def fit(self, features: np.ndarray, targets: np.ndarray) -> None:
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import StandardScaler

        complete = ~np.isnan(features).any(axis=1)
        for target in np.ndindex(targets.shape[1:]):
            rows = complete & ~np.isnan(targets[:, *target])
            hits = targets[rows, *target]
            if len(np.unique(hits)) < 2:
                self.bias[target] = float(np.log((hits.sum() + 0.5) / ((1 - hits).sum() + 0.5)))
                continue
            scaler = StandardScaler(copy=False)
            standard = scaler.fit_transform(features[rows].astype(np.float64))
            fitted = LogisticRegression(C=0.01, solver="newton-cholesky").fit(standard, hits)
            weight = fitted.coef_[0] / scaler.scale_
            self.weight[:, *target] = torch.from_numpy(weight)
            self.bias[target] = fitted.intercept_[0] - weight @ scaler.mean_
