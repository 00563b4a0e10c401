"""An experiment's fits: their scores, and their files, from which a run resumes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel
from sklearn.metrics import precision_recall_fscore_support

from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
from flarepipe.errors import InputError
from flarepipe.experiment.plan import SPLITS, TRAIN_SHARE, Plan, Split, Task
from flarepipe.experiment.sample import Population
from flarepipe.store import Folder
from flarepipe.store.backend import LocalBackend

_IDENTITY = "run.json"
#: The names of a run's outputs, without their suffixes.
OUTPUTS = {"results", "curves", "summary", "accuracy", "training-share", "tsne"}

_LAST_COLUMNS = ("n_train", "n_test", "choice", "converged", "cpu_seconds", "synthetic")


class Fit(BaseModel):
    method: str
    task: Task
    split: Split
    seed: int
    train_share: float
    n_train: int
    #: Test windows by true class (rows) and predicted class.
    confusion: list[list[int]]
    choice: float
    converged: bool
    cpu_seconds: float
    #: The t-SNE map, as the columns x, y, class and test.
    embedding: dict[str, list[Any]] | None = None


def fit_name(method: str, task: Task, split: Split, seed: int, train_share: float) -> str:
    return f"{split}-{seed}-{task}-{train_share:.0%}-{method}.json".replace("%", "")


class RunFolder:
    """The folder given as ``--out``."""

    def __init__(self, out: Path) -> None:
        backend = LocalBackend(str(out))
        self.folder = Folder(backend, "")
        self._fits = Folder(backend, "fits")

    @contextmanager
    def claim(self, identity: dict[str, Any]) -> Iterator[None]:
        """Hold the folder for a run, unless it has results that the run would not reproduce."""
        earlier = self.folder.read_json(_IDENTITY)
        taken = [name for name in self.folder.files() if Path(name).stem in OUTPUTS]
        if earlier is None and (taken or self.finished()):
            raise InputError(
                f"{self.folder.location()} holds {taken[0] if taken else 'fits'} from something "
                "other than this experiment. Give --out another folder."
            )
        if earlier is None:
            self.folder.write_json(_IDENTITY, identity)
        with self.folder.backend.lock(".lock"):
            earlier = self.folder.read_json(_IDENTITY)
            if earlier != identity:
                held = earlier if isinstance(earlier, dict) else {}
                differences = ", ".join(key for key in identity if held.get(key) != identity[key])
                raise InputError(
                    f"{self.folder.location()} holds an experiment that differs from this one "
                    f"({differences}; see {_IDENTITY}). Give --out another folder."
                )
            yield

    def finished(self) -> set[str]:
        return set(self._fits.files(".json"))

    def add(self, fit: Fit) -> None:
        name = fit_name(fit.method, fit.task, fit.split, fit.seed, fit.train_share)
        self._fits.write_bytes(name, fit.model_dump_json(exclude_none=True).encode())

    def read(self, names: list[str]) -> list[Fit]:
        return [fit for name in names if (fit := self._fits.read(name, Fit.model_validate_json))]


@dataclass(frozen=True)
class Results:
    population: Population
    plan: Plan
    fits: list[Fit]
    #: A sentence on each class, task or split that the dataset did not allow.
    omissions: list[str]

    @property
    def warnings(self) -> list[str]:
        """What every output must say about itself."""
        quick = "Quick run: a small sample and short training. Not for reporting."
        return [SYNTHETIC_NOTICE] * self.population.sheet.synthetic + [quick] * self.plan.quick

    @cached_property
    def scores(self) -> pl.DataFrame:
        """A row per fit. The scores of the other task's classes are null."""
        synthetic = self.population.sheet.synthetic
        rows = [
            fit.model_dump(exclude={"confusion", "embedding"})
            | score(fit.confusion, self.population.class_names(fit.task))
            | {"synthetic": synthetic}
            for fit in self.fits
        ]
        frame = pl.DataFrame(rows, infer_schema_length=None)
        return frame.select(pl.exclude(_LAST_COLUMNS), *_LAST_COLUMNS)

    @property
    def main(self) -> pl.DataFrame:
        """A row per method, task, split and seed, with two thirds to train."""
        return self.scores.filter(pl.col("train_share") == TRAIN_SHARE)

    @property
    def curves(self) -> pl.DataFrame:
        return self.scores.filter(pl.col("train_share") != TRAIN_SHARE)

    @property
    def splits(self) -> list[Split]:
        return [split for split in SPLITS if any(fit.split == split for fit in self.fits)]

    @property
    def tasks(self) -> list[Task]:
        return list(dict.fromkeys(fit.task for fit in self.fits))

    def ranking(self, task: Task, split: Split) -> pl.DataFrame:
        """The methods by mean accuracy, best first, with each score's values over the seeds."""
        chosen = self.main.filter(task=task, split=split).sort("seed")
        by_method = chosen.group_by("method", maintain_order=True).all()
        return by_method.sort(pl.col("accuracy").list.mean(), descending=True, maintain_order=True)


def score(confusion: list[list[int]], classes: list[str]) -> dict[str, Any]:
    """Accuracy, balanced accuracy (the mean recall), and precision, recall and F1 per class.

    A class that is never predicted has a precision of 0.
    """
    counts = np.array(confusion)
    true, predicted = np.indices(counts.shape).reshape(2, -1)
    precision, recall, f1, _ = precision_recall_fscore_support(
        true, predicted, sample_weight=counts.ravel(), zero_division=0
    )
    scores = {
        "accuracy": counts.trace() / counts.sum(),
        "balanced_accuracy": recall.mean(),
        "n_test": int(counts.sum()),
    }
    for index, name in reversed(list(enumerate(classes))):
        values = {"precision": precision[index], "recall": recall[index], "f1": f1[index]}
        scores |= {f"{kind}_{name}": value for kind, value in values.items()}
    return scores
