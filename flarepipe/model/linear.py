"""Fitting an ordered regression to regions."""

import numpy as np
import torch

from flarepipe.dataset.splits import region_groups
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
    sample: LabelledCases,
    cases: LabelledCases,
    calibrated: bool,
) -> None:
    """Fit on the ``inputs`` of a ``sample`` of the ``cases``. Calibration leaves regions out."""
    folds = torch.from_numpy(region_groups(sample.rows) % _CALIBRATION_FOLDS).to(inputs.device)
    regression.fit(
        inputs,
        torch.from_numpy(sample.levels).to(inputs.device),
        penalty=_PENALTY / max(cases.flaring_regions, 10),
        folds=folds if calibrated else None,
    )
