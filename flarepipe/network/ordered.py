"""Logits of "this class or stronger, within this horizon", for all classes and horizons at once."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from flarepipe.network.levels import CLASS_LEVELS, LEVELS


def class_probabilities(logits: Tensor) -> Tensor:
    """From ``… × horizons × levels``: C, M and X, rising with the horizon, falling with class."""
    return logits[..., CLASS_LEVELS].cummax(-2).values.cummin(-1).values.sigmoid()


def log_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The loss per row, summed over horizons and levels. NaN targets are unknown."""
    known, targets = ~targets.isnan(), targets.nan_to_num()
    losses = binary_cross_entropy_with_logits(
        logits.float(), targets.expand_as(logits), reduction="none"
    )
    return (losses * known).sum((-2, -1)).mean()


class OrderedLinear(nn.Module):
    """One linear index of activity, from which every level and horizon takes its logit.

    The index is learned mostly from the many C flares. Each level has a slope and an offset of
    its own, and its weights may tilt with the logarithm of its flux under a heavier penalty.
    The weights are set by ``fit`` alone; no gradient reaches them afterwards.
    """

    centre: Tensor
    spread: Tensor
    index: Tensor
    tilt: Tensor
    slope: Tensor
    offset: Tensor
    calibration: Tensor
    decades: Tensor

    def __init__(self, features: int, horizons: int) -> None:
        super().__init__()
        for name, start in {
            "centre": torch.zeros(features),
            "spread": torch.ones(features),
            "index": torch.zeros(features),
            "tilt": torch.zeros(features),
            "slope": torch.ones(horizons, len(LEVELS)),
            "offset": torch.zeros(horizons, len(LEVELS)),
            "calibration": torch.zeros(3, 2),
            "decades": (torch.tensor(LEVELS) / 1e-5).log10(),
        }.items():
            self.register_buffer(name, start)

    def standardise(self, features: Tensor) -> Tensor:
        return (features - self.centre) / self.spread

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return self._calibrated(self._logits(self.standardise(features)))

    def _logits(self, standard: Tensor) -> Tensor:
        weights = self.index[:, None, None] * self.slope + self.tilt[:, None, None] * self.decades
        return (standard @ weights.flatten(1)).unflatten(1, self.slope.shape) + self.offset

    def _calibrated(self, logits: Tensor) -> Tensor:
        """``z + a + b z + c softplus(z + 1)``, with a, b and c linear in the level's log flux."""
        shift, stretch, bend = self.calibration[:, :1] + self.calibration[:, 1:] * self.decades
        return logits + shift + stretch * logits + bend * softplus(logits + 1)

    def fit(
        self,
        features: Tensor,
        targets: Tensor,
        *,
        penalty: float,
        stiffness: float = 10,
        folds: Tensor | None = None,
    ) -> None:
        """Penalised maximum likelihood, calibrated on each of ``folds`` when it is left out.

        Rows with a NaN feature are skipped. Without any others, every logit is NaN: unknown.
        """
        complete = ~features.isnan().any(1)
        if complete.sum() < 2:
            self.offset.fill_(torch.nan)
            return
        features, targets = features[complete], targets[complete]
        self.centre = features.mean(0)
        spread = (features - self.centre).square().mean(0).sqrt()
        self.spread = spread.where(spread > 1e-6, 1)
        standard = self.standardise(features)
        if folds is not None and len((folds := folds[complete]).unique()) > 1:
            unseen = torch.empty_like(targets)
            for fold in folds.unique():
                rest = (folds != fold).nonzero()[::2, 0]
                self._fit_weights(standard[rest], targets[rest], penalty, stiffness)
                unseen[folds == fold] = self._logits(standard[folds == fold])
            _minimise(
                [self.calibration],
                lambda: (
                    log_loss(self._calibrated(unseen), targets)
                    + penalty * self.calibration.square().sum()
                ),
            )
        self._fit_weights(standard, targets, penalty, stiffness)

    def _fit_weights(
        self, standard: Tensor, targets: Tensor, penalty: float, stiffness: float
    ) -> None:
        known, hits = (~targets.isnan()).sum(0), targets.nansum(0)
        base_rate = ((hits + 0.5) / (known + 1)).logit()
        weights = [self.index.zero_(), self.tilt.zero_(), self.slope.fill_(1)]

        def objective() -> Tensor:
            shrinkage = self.index.square().sum() + stiffness * self.tilt.square().sum()
            shrinkage += (self.slope - 1).square().sum()
            # A level that never occurred keeps a small probability rather than none.
            shrinkage += ((self.offset - base_rate).square() * (hits == 0)).sum()
            return log_loss(self._logits(standard), targets) + penalty * shrinkage

        _minimise([*weights, self.offset.copy_(base_rate)], objective)


def _minimise(weights: Sequence[Tensor], objective: Callable[[], Tensor]) -> None:
    optimizer = torch.optim.LBFGS(
        [weight.requires_grad_() for weight in weights],
        max_iter=100,
        history_size=30,
        tolerance_change=1e-6,
        line_search_fn="strong_wolfe",
    )

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        loss = objective()
        loss.backward()
        return loss

    optimizer.step(evaluate)
    optimizer.zero_grad()
    for weight in weights:
        weight.requires_grad_(False)
