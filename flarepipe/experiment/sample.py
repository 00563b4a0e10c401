"""Drawing the balanced samples of a dataset, one per seed."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from flarepipe.dataset.load import load_dataset
from flarepipe.dataset.sheet import DataSheet
from flarepipe.dataset.windows import BEYOND_LIMB
from flarepipe.errors import NotEnoughDataError
from flarepipe.experiment.plan import CLASS_OF_LABEL, Plan, Task
from flarepipe.store import Store

#: Fewer cannot be shared out between fitting, validation and testing.
MIN_WINDOWS_PER_CLASS = 10
_PAPER_HORIZON_HOURS = 12


@dataclass(frozen=True)
class Population:
    """A dataset's usable windows without their values, which may not fit in memory."""

    sheet: DataSheet
    horizon_hours: int
    #: With each window's `position` in the dataset, and its `label`.
    rows: pl.DataFrame
    #: Windows per class, weakest first, including classes too rare to take part.
    counts: dict[str, int]

    @property
    def classes(self) -> list[str]:
        return [name for name, n in self.counts.items() if n >= MIN_WINDOWS_PER_CLASS]

    def class_names(self, task: Task) -> list[str]:
        taking_part = (
            k for k, name in CLASS_OF_LABEL["multiclass"].items() if name in self.classes
        )
        return list(dict.fromkeys(CLASS_OF_LABEL[task][label] for label in taking_part))

    def majority_share(self, task: Task) -> float:
        """The accuracy, on a balanced sample, of always giving one answer."""
        merged = {
            name: CLASS_OF_LABEL[task][label]
            for label, name in CLASS_OF_LABEL["multiclass"].items()
        }
        return max(Counter(merged[name] for name in self.classes).values()) / len(self.classes)

    def targets(self, task: Task, drawn: np.ndarray) -> np.ndarray:
        """Indices into ``class_names``."""
        names = self.rows["label"].gather(drawn).replace_strict(CLASS_OF_LABEL[task])
        return names.cast(pl.Enum(self.class_names(task))).to_physical().to_numpy().astype(np.int64)

    def per_class(self, plan: Plan) -> int:
        return min(plan.windows_per_class, *(self.counts[name] for name in self.classes))

    def draw(self, plan: Plan, seed: int) -> np.ndarray:
        """Row numbers in order, equally many of each class."""
        rng = np.random.default_rng(seed)
        classes = self.rows["label"].replace_strict(CLASS_OF_LABEL["multiclass"])
        members = ((classes == name).arg_true().to_numpy() for name in self.classes)
        drawn = [rng.choice(rows, self.per_class(plan), replace=False) for rows in members]
        return np.sort(np.concatenate(drawn))


def load_population(store: Store, name: str) -> Population:
    dataset = load_dataset(name, home=store, where=pl.lit(True), with_values=False)
    horizons = dataset.sheet.spec.horizons_hours
    hours = _PAPER_HORIZON_HOURS if _PAPER_HORIZON_HOURS in horizons else horizons[0]
    rows = (
        dataset.rows.with_row_index("position")
        .with_columns(label=pl.col(f"label_{hours}h").cast(pl.String))
        .filter(~BEYOND_LIMB, pl.col("label").is_not_null())
    )
    classes = rows["label"].replace_strict(CLASS_OF_LABEL["multiclass"], return_dtype=pl.String)
    counts = {name: int((classes == name).sum()) for name in CLASS_OF_LABEL["multiclass"].values()}
    population = Population(dataset.sheet, hours, rows, counts)
    if len(population.classes) < 2:
        held = ", ".join(f"{n:,} {name}" for name, n in counts.items())
        raise NotEnoughDataError(
            f"The dataset {name!r} is too small for the experiment, which needs "
            f"{MIN_WINDOWS_PER_CLASS} labelled windows in each of two classes. It has {held}."
        )
    return population


def load_values(store: Store, population: Population, draws: list[np.ndarray]) -> list[np.ndarray]:
    """The windows of each draw, read in one pass."""
    needed = np.unique(np.concatenate(draws))
    positions = population.rows["position"].gather(needed).implode()
    where = pl.int_range(pl.len(), dtype=pl.UInt32).is_in(positions)
    dataset = load_dataset(population.sheet.name, home=store, where=where)
    if dataset.sheet.fingerprint != population.sheet.fingerprint:
        raise NotEnoughDataError("The dataset changed while it was being read. Run this again.")
    return [dataset.values[np.searchsorted(needed, drawn)] for drawn in draws]
