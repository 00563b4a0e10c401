"""The interface of a model family, and what our own families share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import polars as pl
import torch
from scipy.special import logit

from flarepipe.inputs.cases import Cases, LabelledCases
from flarepipe.model.card import Design
from flarepipe.network.loop import Progress
from flarepipe.network.ordered import OrderedLinear
from flarepipe.parameters import GROUPS
from flarepipe.periods import Period, headline

Arrays = dict[str, np.ndarray]
HISTORY_DRIVER = "Flare history"

_CALIBRATION_FOLDS = 4
#: Divided by the number of flaring regions, which is the real size of the sample.
_PENALTY = 0.3


@dataclass(frozen=True)
class Probabilities:
    periods: list[Period]
    #: Rows × periods × (C, M, X); NaN where nothing can be said.
    values: np.ndarray

    def of(self, period: Period, letter: str) -> np.ndarray:
        """Each row's probability of a flare of this class or stronger in this period."""
        return self.values[:, self.periods.index(period), "cmx".index(letter)]

    def headline(self, letter: str) -> np.ndarray:
        return self.of(headline(self.periods), letter)


@dataclass(frozen=True)
class Run:
    """How one fit is to be run. A family uses as much of this as it needs."""

    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    #: For the trial: later regions, on which to stop early.
    held_back: LabelledCases | None = None
    #: For the final fit: the trial's best number of epochs.
    epochs: int | None = None
    #: `on_epoch` keeps a state, which comes back as `resume` after a kill.
    resume: dict[str, torch.Tensor] | None = None
    on_epoch: Callable[[dict[str, torch.Tensor]], None] | None = None


class Family(ABC):
    #: Options, as JSON values. They reach the family as ``design.configuration``.
    defaults: ClassVar[dict[str, Any]] = {}
    #: Whether ``design.scaling`` takes a signed logarithm before it standardises.
    signed_log: ClassVar[bool] = True

    def __init__(self, design: Design) -> None:
        self.design = design
        self.periods = design.periods["region"]

    @abstractmethod
    def fit(self, cases: LabelledCases, run: Run) -> Progress | None:
        """Learn from the cases. A family that has epochs returns their losses."""

    @abstractmethod
    def predict(self, cases: Cases) -> np.ndarray:
        """Probabilities: cases × periods × (C, M, X)."""

    @abstractmethod
    def save(self) -> Arrays:
        """All that was learned."""

    @abstractmethod
    def load(self, arrays: Arrays) -> None:
        """Take back what ``save`` gave."""

    def explain(self, cases: Cases) -> list[dict[str, float]]:
        """For each case, the factor by which each group of inputs multiplies the odds of M+.

        It starts from an average region without flares, and reveals one group of parameters at a
        time, then the flare history. The parameters are nearly collinear, so setting one group to
        its mean would make a region that cannot exist. What is hidden is missing instead, and so
        is estimated from what is shown. The factors multiply to the forecast's own odds.
        """
        parameters = self.design.spec.parameters
        grouped = {name for members in GROUPS.values() for name in members}
        groups = GROUPS | {name: (name,) for name in parameters if name not in grouped}
        no_flares = cases.features.with_columns(pl.col("^flares_.*$") * 0)
        shown, stages = np.zeros(len(parameters), bool), {}
        for name, members in {"": (), **groups}.items():
            if (added := np.isin(parameters, members)).any() or not name:
                shown |= added
                windows = np.where(shown[:, None], cases.windows, np.float32("nan"))
                stages[name] = Cases(cases.rows, windows, no_flares)
        stages[HISTORY_DRIVER] = cases
        found = [Probabilities(self.periods, self.predict(stage)) for stage in stages.values()]
        odds = logit(np.clip([p.headline("m") for p in found], 1e-9, 1 - 1e-7).astype(np.float64))
        factors = np.exp(np.diff(odds, axis=0)).T.tolist()
        return [dict(zip(list(stages)[1:], row, strict=True)) for row in factors]


def arrays_of(module: torch.nn.Module) -> Arrays:
    return {key: value.detach().cpu().numpy().copy() for key, value in module.state_dict().items()}


def load_into(module: torch.nn.Module, arrays: Arrays) -> None:
    module.load_state_dict({key: torch.tensor(value) for key, value in arrays.items()})
    module.eval()


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays whose names begin with ``prefix.``, without it."""
    start = f"{prefix}."
    return {key.removeprefix(start): a for key, a in arrays.items() if key.startswith(start)}


def one_in_three_hours(cases: LabelledCases, design: Design) -> LabelledCases:
    """More windows than these add time and no information."""
    step = (len(cases) // 250_000 + 1) * max(3 // design.spec.stride_hours, 1)
    return cases.take(np.arange(0, len(cases), step))


def fit_on_regions(
    regression: OrderedLinear,
    inputs: torch.Tensor,
    levels: np.ndarray,
    regions: np.ndarray,
    *,
    calibrated: bool = True,
) -> None:
    """``regions`` numbers each row's region. Calibration leaves a quarter of them out in turn."""
    flaring = len(np.unique(regions[(levels == 1).any(axis=(1, 2))]))
    folds = torch.from_numpy(regions % _CALIBRATION_FOLDS).to(inputs.device)
    regression.fit(
        inputs,
        torch.from_numpy(levels).to(inputs.device),
        penalty=_PENALTY / max(flaring, 10),
        folds=folds if calibrated else None,
    )
