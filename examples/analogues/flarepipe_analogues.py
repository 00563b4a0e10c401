"""A model family for flarepipe: how often did the most similar regions of the past flare?"""

from typing import ClassVar

import numpy as np
from sklearn.neighbors import NearestNeighbors

from flarepipe import Cases, Family, LabelledCases, Run


class Analogues(Family):
    defaults: ClassVar = {"neighbours": 200}

    def describe(self, cases: Cases) -> np.ndarray:
        # The scaling also estimates a missing parameter from the others.
        newest = self.design.scaling.apply(cases.last_steps(1))[:, :, 0]
        history = cases.features.select(self.design.region_features).fill_nan(0).to_numpy()
        return np.hstack([newest, history]).astype(np.float32)

    def fit(self, cases: LabelledCases, run: Run) -> None:
        known = cases.take(np.flatnonzero(np.isfinite(cases.targets).all(axis=(1, 2))))
        known = known.thinned(20_000)
        self.load({"past": self.describe(known), "flared": known.targets})

    def predict(self, cases: Cases) -> np.ndarray:
        nearest = self.index.kneighbors(self.describe(cases), return_distance=False)
        # One more neighbour, an average one, keeps a forecast from being certain.
        return (self.flared[nearest].sum(axis=1) + self.flared.mean(axis=0)) / (self.count + 1)

    def save(self) -> dict[str, np.ndarray]:
        return {"past": self.past, "flared": self.flared}

    def load(self, arrays: dict[str, np.ndarray]) -> None:
        self.past, self.flared = arrays["past"], arrays["flared"]
        self.count = min(self.design.configuration["neighbours"], len(self.past))
        self.index = NearestNeighbors(n_neighbors=self.count).fit(self.past)
