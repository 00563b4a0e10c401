"""One split of one seed's sample, and every fit that is made on it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.manifold import TSNE
from sklearn.metrics import confusion_matrix
from threadpoolctl import threadpool_limits

from flarepipe.experiment import features, methods
from flarepipe.experiment.folder import Fit, fit_name
from flarepipe.experiment.folds import Fold
from flarepipe.experiment.plan import METHODS, TRAIN_SHARE, Plan, Split, Task
from flarepipe.network.loop import one_thread

_PERPLEXITY = 30


@dataclass(frozen=True)
class Trial:
    plan: Plan
    split: Split
    seed: int
    parameters: tuple[str, ...]
    #: Windows × parameters × steps, unscaled.
    values: np.ndarray
    targets: dict[Task, np.ndarray]
    #: By training share.
    folds: dict[float, Fold]

    def fits(self) -> dict[str, tuple[str, Task, float]]:
        """The method, task and training share of each fit, by the name of its file."""
        cases: list[tuple[Task, float]] = [(task, TRAIN_SHARE) for task in self.targets]
        if self.seed < self.plan.curve_seeds:
            cases += [("multiclass", share) for share in self.plan.curve_shares]
        return {
            fit_name(method, task, self.split, self.seed, share): (method, task, share)
            for task, share in cases
            if share in self.folds
            for method in METHODS
        }

    def run(self, finished: set[str]) -> Iterator[Fit]:
        for name, (method, task, share) in self.fits().items():
            if name in finished:
                continue
            started = time.process_time()
            fold, targets = self.folds[share], self.targets[task]
            mapped = (task, share, self.seed) == ("multiclass", TRAIN_SHARE, 0)
            # Set for each fit, because ROCKET's transform leaves OpenMP with every core.
            with one_thread(), threadpool_limits(1):
                fitted = self.fit(method, targets, fold)
                embedding = _tsne_map(fitted.embeddings, targets, fold) if mapped else None
            yield Fit(
                method=method,
                task=task,
                split=self.split,
                seed=self.seed,
                train_share=share,
                n_train=int(fold.training.sum()),
                confusion=confusion_matrix(
                    targets[fold.test], fitted.predicted[fold.test]
                ).tolist(),
                choice=fitted.choice,
                converged=fitted.converged,
                embedding=embedding,
                cpu_seconds=time.process_time() - started,
            )
        vars(self).pop("_rocket_features", None)  # 80 kB a window, and the caller keeps all trials

    def fit(self, method: str, targets: np.ndarray, fold: Fold) -> methods.Fitted:
        if method == "ROCKET":
            return methods.fit_ridge(self._rocket_features, targets, fold)
        windows = features.standardise(self.values, self.parameters, fold.fitting)
        if method in methods.LOGISTIC:
            return methods.fit_logistic(method, windows, targets, fold)
        return methods.fit_network(method, windows, targets, fold, self.plan.loop, self.seed)

    @cached_property
    def _rocket_features(self) -> np.ndarray:
        """One transform serves every fold, scaled by the windows that all of them train on."""
        shared = np.logical_and.reduce([fold.training for fold in self.folds.values()])
        windows = features.standardise(self.values, self.parameters, shared)
        return features.rocket(windows, kernels=self.plan.rocket_kernels, seed=self.seed)


def _tsne_map(
    embeddings: np.ndarray | None, targets: np.ndarray, fold: Fold
) -> dict[str, list[Any]] | None:
    if embeddings is None:
        return None
    used = fold.training | fold.test
    tsne = TSNE(perplexity=min(_PERPLEXITY, used.sum() / 3), random_state=0)
    x, y = tsne.fit_transform(embeddings[used]).astype(float).round(3).T
    columns = {"x": x, "y": y, "class": targets[used], "test": fold.test[used]}
    return {name: column.tolist() for name, column in columns.items()}
