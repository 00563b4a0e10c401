"""Running the experiment: planning its trials, making the fits that are missing, reporting."""

from importlib.util import find_spec
from pathlib import Path

from joblib import Parallel, delayed

from flarepipe import console
from flarepipe.errors import InputError, NotEnoughDataError
from flarepipe.experiment.folder import RunFolder
from flarepipe.experiment.folds import make_folds, why_impossible
from flarepipe.experiment.plan import SPLITS, TASKS, TRAIN_SHARE, Plan
from flarepipe.experiment.results import Results
from flarepipe.experiment.sample import (
    MIN_WINDOWS_PER_CLASS,
    Population,
    load_population,
    load_values,
)
from flarepipe.experiment.trial import Trial
from flarepipe.store import Store

_EXTRA = ("matplotlib", "numba", "sktime")
#: Raise this with any change that alters results, so that older fits are not resumed.
_PROTOCOL = 1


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
