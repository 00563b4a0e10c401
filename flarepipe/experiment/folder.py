"""The record of finished fits in the output folder, from which a run resumes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from flarepipe.errors import InputError
from flarepipe.experiment.plan import Split, Task
from flarepipe.store import Folder
from flarepipe.store.backend import LocalBackend

_IDENTITY = "run.json"
#: The names of a run's outputs, without their suffixes.
OUTPUTS = {"results", "curves", "summary", "accuracy", "training-share", "tsne"}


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
        self.folder = Folder(backend, "", lambda: None)
        self._fits = Folder(backend, "fits", lambda: None)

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
