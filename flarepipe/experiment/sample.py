"""Drawing each seed's balanced sample, and the three ways to split it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from flarepipe.dataset.load import load_dataset
from flarepipe.dataset.sheet import DataSheet
from flarepipe.dataset.splits import region_groups, split_by_time
from flarepipe.dataset.windows import BEYOND_LIMB
from flarepipe.errors import NotEnoughDataError
from flarepipe.experiment.plan import CLASS_OF_LABEL, VALIDATION_SHARE, Plan, Split, Task
from flarepipe.store import Store

#: Fewer cannot be shared out between fitting, validation and testing.
MIN_WINDOWS_PER_CLASS = 10
_PAPER_HORIZON_HOURS = 12

#: Cuts the windows of a mask in two, with about the given share on the first side.
_Cut = Callable[[np.ndarray, float], tuple[np.ndarray, np.ndarray]]
#: A boundary in time moves by at most this share of the windows to find every class.
_BOUNDARY_SHIFTS = (0, 0.025, -0.025, 0.05, -0.05)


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


@dataclass(frozen=True)
class Fold:
    """Masks over a sample. Fitting and validation together are the training side."""

    fitting: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @property
    def training(self) -> np.ndarray:
        return self.fitting | self.validation


def why_impossible(population: Population, split: Split) -> str | None:
    """What the dataset lacks for a split, if anything."""
    needed = {"random": [], "region": ["harpnum"], "chronological": ["harpnum", "obs_end"]}[split]
    lacking = [column for column in needed if population.rows[column].has_nulls()]
    return f"the dataset does not give each window's {' and '.join(lacking)}" if lacking else None


def make_folds(
    population: Population, drawn: np.ndarray, split: Split, shares: list[float], seed: int
) -> dict[float, Fold]:
    """A fold for each training share that can have every class in fitting and in the test.

    The validation part is cut from the training side as the test is cut from the sample.
    """
    targets = population.targets("multiclass", drawn)
    if split == "chronological":
        cut = _cut_in_time(population, drawn, targets)
    else:
        # Regions are linked on all rows, since the sample may lack the window that links two.
        groups = region_groups(population.rows)[drawn] if split == "region" else drawn
        cut = _cut_at_random(groups, targets, seed)
    folds = {}
    for share in shares:
        training, test = cut(np.ones(len(drawn), bool), share)
        if _has_every_class(targets, training, test):
            fitting, validation = cut(training, 1 - VALIDATION_SHARE)
            if _has_every_class(targets, fitting) and validation.any():
                folds[share] = Fold(fitting, validation, test)
    return folds


def _has_every_class(targets: np.ndarray, *sides: np.ndarray) -> bool:
    return all(np.isin(targets, targets[side]).all() for side in sides)


def _cut_at_random(groups: np.ndarray, targets: np.ndarray, seed: int) -> _Cut:
    """Keeps groups whole, and shares out those of each strongest class separately.

    The few regions that give X flares thus fall on both sides. A larger share's first side
    contains a smaller share's.
    """
    names, group = np.unique(groups, return_inverse=True)
    order = np.random.default_rng([seed, 1]).permutation(len(names))
    windows = pl.DataFrame({"group": order[group], "target": targets})
    size, strongest = pl.col("size"), pl.col("target").max()
    middle = (size.cum_sum() - size / 2) / size.sum()
    index = pl.int_range(pl.len())
    place = pl.when(index == 0).then(0).when(index == pl.len() - 1).then(1).otherwise(middle)

    def cut(mask: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
        strata = windows.filter(mask).group_by("group")
        ranked = strata.agg(stratum=strongest, size=(pl.col("target") == strongest).sum())
        chosen = ranked.sort("group").filter(place.over("stratum") < share)["group"]
        first = mask & np.isin(order[group], chosen.to_numpy())
        return first, mask & ~first

    return cut


def _cut_in_time(population: Population, drawn: np.ndarray, targets: np.ndarray) -> _Cut:
    ends = population.rows["obs_end"].gather(drawn)
    reach_hours = population.sheet.spec.lead_hours + population.horizon_hours

    def cut(mask: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
        in_order = ends.filter(mask).sort()
        cuts = []
        for shift in _BOUNDARY_SHIFTS:
            boundary = in_order[int((share + shift) * (len(in_order) - 1))]
            earlier, later = split_by_time(population.rows, boundary, reach_hours=reach_hours)
            cuts.append((earlier[drawn] & mask, later[drawn] & mask))
            if _has_every_class(targets, *cuts[-1]):
                return cuts[-1]
        return next((sides for sides in cuts if _has_every_class(targets, sides[0])), cuts[0])

    return cut
