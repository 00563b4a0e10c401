"""Running the experiment: planning its trials, making the fits that are missing, reporting."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.manifold import TSNE
from sklearn.metrics import confusion_matrix
from threadpoolctl import threadpool_limits

from flarepipe import console
from flarepipe.errors import InputError, NotEnoughDataError
from flarepipe.experiment import methods
from flarepipe.experiment.plan import METHODS, SPLITS, TASKS, TRAIN_SHARE, Plan, Split, Task
from flarepipe.experiment.results import Fit, Results, RunFolder, fit_name
from flarepipe.experiment.sample import (
    MIN_WINDOWS_PER_CLASS,
    Fold,
    Population,
    load_population,
    load_values,
    make_folds,
    why_impossible,
)
from flarepipe.network.loop import one_thread
from flarepipe.store import Store

_PERPLEXITY = 30

_EXTRA = ("matplotlib", "numba", "sktime")
#: Raise this with any change that alters results, so that older fits are not resumed.
_PROTOCOL = 1


@dataclass(frozen=True)
class Trial:
    """One split of one seed's sample, and every fit that is made on it."""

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
            confusion = confusion_matrix(targets[fold.test], fitted.predicted[fold.test])
            yield Fit(
                method=method,
                task=task,
                split=self.split,
                seed=self.seed,
                train_share=share,
                n_train=int(fold.training.sum()),
                confusion=confusion.tolist(),
                choice=fitted.choice,
                converged=fitted.converged,
                embedding=embedding,
                cpu_seconds=time.process_time() - started,
            )
        vars(self).pop("_rocket_features", None)  # 80 kB a window, and the caller keeps all trials

    def fit(self, method: str, targets: np.ndarray, fold: Fold) -> methods.Fitted:
        if method == "ROCKET":
            return methods.fit_ridge(self._rocket_features, targets, fold)
        windows = methods.standardise(self.values, self.parameters, fold.fitting)
        if method in methods.LOGISTIC:
            return methods.fit_logistic(method, windows, targets, fold)
        return methods.fit_network(method, windows, targets, fold, self.plan.loop, self.seed)

    @cached_property
    def _rocket_features(self) -> np.ndarray:
        """One transform serves every fold, scaled by the windows that all of them train on."""
        shared = np.logical_and.reduce([fold.training for fold in self.folds.values()])
        windows = methods.standardise(self.values, self.parameters, shared)
        return methods.rocket(windows, kernels=self.plan.rocket_kernels, seed=self.seed)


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


def run_experiment(
    store: Store, out: Path, plan: Plan, *, dataset: str = "default", jobs: int = 1
) -> Results:
    """Make the fits that ``out`` does not hold yet, and write its tables, figures and summary."""
    if missing := [package for package in _EXTRA if find_spec(package) is None]:
        raise InputError(
            f"The experiment needs {' and '.join(missing)}. "
            "Install the extra: pip install 'flarepipe[experiment]'"
        )
    from flarepipe.experiment.report import write_report

    population = load_population(store, dataset)
    trials, omissions = plan_trials(store, population, plan)
    identity = {
        "dataset": dataset,
        "fingerprint": population.sheet.fingerprint,
        "protocol": _PROTOCOL,
        **plan.model_dump(mode="json"),
    }
    run_folder = RunFolder(out)
    with run_folder.claim(identity):
        for line in omissions:
            console.notice(line)
        names = [name for trial in trials for name in trial.fits()]
        finished = run_folder.finished()
        console.notice(f"{len(names)} fits, of which {len(finished)} are done already.")
        Parallel(jobs)(delayed(_run_trial)(trial, out, len(names)) for trial in trials)
        results = Results(population, plan, run_folder.read(names), omissions)
        write_report(run_folder.folder, results)
    return results


def plan_trials(store: Store, population: Population, plan: Plan) -> tuple[list[Trial], list[str]]:
    """The trials that the dataset allows, and a sentence on each thing that it does not."""
    omissions = [
        f"Class {name} is left out: it has {n} windows, and {MIN_WINDOWS_PER_CLASS} are needed."
        for name, n in population.counts.items()
        if name not in population.classes
    ]
    if (per_class := population.per_class(plan)) < plan.windows_per_class / 2:
        omissions.append(
            f"The rarest class allows only {per_class} windows of each, where "
            f"{plan.windows_per_class} were planned, so the scores are rough."
        )
    tasks = [task for task in TASKS if len(population.class_names(task)) > 1]
    omissions += [f"The {t} task is left out: it has one class." for t in TASKS if t not in tasks]
    draws = [population.draw(plan, seed) for seed in range(plan.seeds)]
    samples = list(zip(draws, load_values(store, population, draws), strict=True))
    parameters = population.sheet.spec.parameters
    trials = []
    for split in SPLITS:
        if reason := why_impossible(population, split):
            omissions.append(f"The {split} split is left out: {reason}.")
            continue
        lacking = []
        for seed, (drawn, values) in enumerate(samples):
            folds = make_folds(population, drawn, split, [TRAIN_SHARE, *plan.curve_shares], seed)
            if TRAIN_SHARE not in folds:
                lacking.append(f"seed {seed}")
                continue
            if seed < plan.curve_seeds:
                lacking += [f"seed {seed} at {s:.0%}" for s in plan.curve_shares if s not in folds]
            targets = {task: population.targets(task, drawn) for task in tasks}
            trials.append(Trial(plan, split, seed, parameters, values, targets, folds))
        if lacking:
            omissions.append(
                f"The {split} split cannot have every class on both sides and a part for "
                f"validation, and is left out, for {', '.join(lacking)}."
            )
    if not trials:
        raise NotEnoughDataError(" ".join(omissions))
    return sorted(trials, key=lambda trial: trial.seed), omissions


def _run_trial(trial: Trial, out: Path, total: int) -> None:
    run_folder = RunFolder(out)
    for fit in trial.run(run_folder.finished()):
        run_folder.add(fit)
        console.notice(
            f"[{len(run_folder.finished())}/{total}] seed {fit.seed}, {fit.split} split, "
            f"{fit.task}, {fit.train_share:.0%} to train: {fit.method}"
        )
