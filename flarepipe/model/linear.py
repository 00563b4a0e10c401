"""Fitting an ordered regression to regions."""

import numpy as np
import torch

from flarepipe.inputs.cases import LabelledCases
from flarepipe.model.card import Design
from flarepipe.network.ordered import OrderedLinear

_CALIBRATION_FOLDS = 4
#: Divided by the number of flaring regions, which is the real size of the sample.
_PENALTY = 0.3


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
