"""What an experiment runs."""

from dataclasses import replace
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict

from flarepipe.network.loop import LoopConfig

Split = Literal["random", "region", "chronological"]
Task = Literal["multiclass", "binary"]
SPLITS: tuple[Split, ...] = get_args(Split)
TASKS: tuple[Task, ...] = get_args(Task)
SPLIT_TITLES = {split: f"{split.capitalize()} split" for split in SPLITS}
TASK_TITLES = {task: task.capitalize() for task in TASKS}
METHODS = ("GCN-LSTM", "ROCKET", "LSTM", "RNN", "TS-SUM", "LTV", "FLT")

#: The paper's classes, weakest first, and the class of each label under each task.
CLASS_OF_LABEL: dict[Task, dict[str, str]] = {
    "multiclass": {"Q": "Q", "A": "Q", "B": "BC", "C": "BC", "M": "M", "X": "X"},
    "binary": {"Q": "QBC", "A": "QBC", "B": "QBC", "C": "QBC", "M": "MX", "X": "MX"},
}
TRAIN_SHARE = 2 / 3
#: Of the training side. Every method chooses its epoch or its penalty on this part.
VALIDATION_SHARE = 0.2
_LOOP = LoopConfig(epochs=60, batch_size=32, learning_rate=2e-3, patience=10, averaging_epochs=1)


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True)

    quick: bool = False
    seeds: int = 5
    #: At most; the paper's number.
    windows_per_class: int = 385
    curve_shares: tuple[float, ...] = (0.1, 0.3, 0.5, 0.7, 0.9)
    curve_seeds: int = 2
    rocket_kernels: int = 10_000
    loop: LoopConfig = _LOOP


FULL = Plan()
QUICK = Plan(
    quick=True,
    seeds=1,
    windows_per_class=100,
    curve_shares=(0.1, 0.5, 0.9),
    curve_seeds=1,
    rocket_kernels=500,
    loop=replace(_LOOP, epochs=4),
)
