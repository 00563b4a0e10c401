"""Logits of "this class or stronger, within this horizon", for all classes and horizons at once."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

CLASSES = 3  # C, M and X


def in_order(logits: Tensor) -> Tensor:
    """Make ``… × horizons × classes`` rise with the horizon and fall with the class."""
    return logits.cummax(-2).values.cummin(-1).values


def log_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The loss per row, summed over horizons and classes. NaN targets are unknown."""
    known, targets = ~targets.isnan(), targets.nan_to_num()
    losses = binary_cross_entropy_with_logits(
        logits.float(), targets.expand_as(logits), reduction="none"
    )
    return (losses * known).sum((-2, -1)).mean()


class OrderedLinear(nn.Module):
    """One linear index of activity, from which every class and horizon takes its logit.

    The index is learned mostly from the many C flares. M and X have a slope and an offset of
    their own, and may depart from the index only under a heavier penalty.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, features: int, horizons: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.index = nn.Parameter(torch.zeros(features))
        self.departure = nn.Parameter(torch.zeros(features, CLASSES))
        self.slope = nn.Parameter(torch.ones(horizons, CLASSES))
        self.offset = nn.Parameter(torch.zeros(horizons, CLASSES))

    def standardise(self, features: Tensor) -> Tensor:
        return (features - self.centre) / self.spread

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return self._logits(self.standardise(features))

    def _logits(self, standard: Tensor) -> Tensor:
        weights = self.index[:, None, None] * self.slope + self.departure[:, None, :]
        return (standard @ weights.flatten(1)).unflatten(1, self.slope.shape) + self.offset

    def fit(self, features: Tensor, targets: Tensor, *, penalty: float) -> None:
        """Penalised maximum likelihood, after which the weights are frozen.

        Rows with a NaN feature are left out. Without any others, every logit is NaN: unknown.
        """
        complete = ~features.isnan().any(1)
        features, targets = features[complete], targets[complete]
        known, hits = (~targets.isnan()).sum(0), targets.nansum(0)
        with torch.no_grad():
            if len(features) > 1:
                self.centre.copy_(features.mean(0))
                self.spread.copy_(features.std(0).where(features.std(0) > 1e-6, 1))
            prior = self.offset.copy_(((hits + 0.5) / (known + 1)).logit()).clone()
        standard = self.standardise(features)
        # The tolerances end the search once the loss is stable to a few digits.
        optimizer = torch.optim.LBFGS(
            self.parameters(), max_iter=150, tolerance_change=1e-7, line_search_fn="strong_wolfe"
        )

        def objective() -> Tensor:
            optimizer.zero_grad()
            shrinkage = self.index.square().sum() + (self.slope - 1).square().sum()
            shrinkage = shrinkage + 30 * self.departure.square().sum()
            # A class that never occurred keeps a small probability rather than none.
            shrinkage = shrinkage + ((self.offset - prior).square() * (hits == 0)).sum()
            loss = log_loss(self._logits(standard), targets) + penalty * shrinkage
            loss.backward()
            return loss

        if len(features):
            optimizer.step(objective)
        self.requires_grad_(False)
        if not len(features):
            self.offset.fill_(torch.nan)
