"""The logistic regressions that every model is measured against. Each model carries its own."""

import numpy as np
from scipy.special import expit

from flarepipe.inputs.cases import Cases, LabelledCases
from flarepipe.inputs.features import as_matrix
from flarepipe.model.card import Design
from flarepipe.model.family import Arrays, Family, Run, one_in_three_hours, under
from flarepipe.network.forecaster import LAST_HOUR_STEPS


class Logistic(Family):
    """One L2 regression (C = 0.01) per period and class, on each parameter's last-hour mean."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.weight = np.zeros((len(design.spec.parameters), len(self.periods), 3), np.float32)
        self.bias = np.zeros((len(self.periods), 3), np.float32)

    def inputs(self, cases: Cases) -> np.ndarray:
        last_hour = cases.last_steps(LAST_HOUR_STEPS)
        return self.design.baseline_scaling.apply(last_hour).mean(axis=2)

    def fit(self, cases: LabelledCases, run: Run) -> None:
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import StandardScaler

        sample = one_in_three_hours(cases, self.design)
        inputs, targets = self.inputs(sample), sample.targets
        # Each stands for the windows left out beside it, so that the penalty weighs the same.
        strength = 0.01 * len(cases) / max(len(sample), 1)
        self.weight = np.zeros((inputs.shape[1], *targets.shape[1:]), np.float32)
        complete = ~np.isnan(inputs).any(axis=1)
        inputs, targets = inputs[complete].astype(np.float64), targets[complete]
        scaler = StandardScaler(copy=False)
        standard = scaler.fit_transform(inputs) if len(inputs) else inputs
        # Each fit starts from that of the period before, which is much like it.
        regression = LogisticRegression(C=strength, solver="newton-cholesky", warm_start=True)
        for letter, period in np.ndindex(self.bias.T.shape):
            known = ~np.isnan(targets[:, period, letter])
            hits = targets[known, period, letter]
            if len(np.unique(hits)) < 2:
                self.bias[period, letter] = np.log((hits.sum() + 0.5) / ((1 - hits).sum() + 0.5))
                continue
            regression.fit(standard[known], hits)
            self.weight[:, period, letter] = weight = regression.coef_[0] / scaler.scale_
            self.bias[period, letter] = regression.intercept_[0] - weight @ scaler.mean_

    def predict(self, cases: Cases) -> np.ndarray:
        return expit(np.tensordot(self.inputs(cases), self.weight, 1) + self.bias)

    def save(self) -> Arrays:
        return {"weight": self.weight, "bias": self.bias}

    def load(self, arrays: Arrays) -> None:
        self.weight, self.bias = arrays["weight"], arrays["bias"]


class LogisticWithHistory(Logistic):
    """The same with the region's features. Where one is unknown, the plain regression serves."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.plain = Logistic(design)

    def inputs(self, cases: Cases) -> np.ndarray:
        features = as_matrix(cases.features, self.design.region_features)
        return np.hstack([super().inputs(cases), features])

    def fit(self, cases: LabelledCases, run: Run) -> None:
        self.plain.fit(cases, run)
        super().fit(cases, run)

    def predict(self, cases: Cases) -> np.ndarray:
        informed = super().predict(cases)
        return np.where(np.isnan(informed), self.plain.predict(cases), informed)

    def save(self) -> Arrays:
        return super().save() | {f"plain.{key}": a for key, a in self.plain.save().items()}

    def load(self, arrays: Arrays) -> None:
        super().load(arrays)
        self.plain.load(under("plain", arrays))
