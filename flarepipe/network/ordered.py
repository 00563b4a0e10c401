"""Logits of "this class or stronger, within this horizon", for all classes and horizons at once."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from flarepipe.network.levels import CLASS_LEVELS, LEVELS

#: The curvature only steers the steps, so this many rows are enough to estimate it.
_CURVATURE_ROWS = 12_000
_MOST_STEPS, _TOLERANCE = 50, 1e-5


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
            self.spread.zero_()  # which gives NaN, while the stored weights stay finite
            return
        features, targets = features[complete], targets[complete]
        self.centre = features.mean(0)
        spread = (features - self.centre).square().mean(0).sqrt()
        self.spread = spread.where(spread > 1e-6, 1)
        standard = self.standardise(features)
        known, hits = (~targets.isnan()).sum(0), targets.nansum(0)
        self.offset.copy_(((hits + 0.5) / (known + 1)).logit())
        prior = _packed(self.index.zero_(), self.tilt.zero_(), self.slope.fill_(1), self.offset)
        # A level that never occurred keeps a small probability rather than none.
        shrinkage = penalty * _packed(
            torch.ones_like(self.index), self.tilt + stiffness, self.slope, (hits == 0) + 1e-6
        )
        fitted = self._fit_weights(standard, targets, prior, prior, shrinkage)
        if folds is not None and len((folds := folds[complete]).unique()) > 1:
            unseen = torch.empty_like(targets)
            for fold in folds.unique():
                rest = (folds != fold).nonzero()[::2, 0]
                self._fit_weights(standard[rest], targets[rest], fitted, prior, shrinkage)
                unseen[folds == fold] = self._logits(standard[folds == fold])
            self._fit_calibration(unseen, targets, penalty)
        self._set_weights(fitted)

    def _set_weights(self, packed: Tensor) -> None:
        parts = self.index, self.tilt, self.slope, self.offset
        for part, values in zip(parts, packed.split([p.numel() for p in parts]), strict=True):
            part.copy_(values.view_as(part))

    def _fit_weights(
        self, standard: Tensor, targets: Tensor, start: Tensor, prior: Tensor, shrinkage: Tensor
    ) -> Tensor:
        """Sets the weights that minimise the penalised loss, and returns them packed."""
        count, outputs = len(self.index), self.slope.numel()
        inputs = torch.cat([standard, standard.new_ones(len(standard), 1)], 1)
        decades = self.decades.expand_as(self.slope).flatten()
        known = [column.nonzero()[:, 0] for column in ~targets.flatten(1).isnan().T]

        def loss(packed: Tensor) -> Tensor:
            self._set_weights(packed)
            return log_loss(self._logits(standard), targets)

        def curvature(rows: Tensor, spreads: Tensor) -> Tensor:
            rows = rows[:: (stride := len(rows) // _CURVATURE_ROWS + 1)]
            sample = inputs.index_select(0, rows)
            return (sample.T * spreads[rows]) @ sample * (stride / len(inputs))

        def derivatives() -> tuple[Tensor, Tensor]:
            errors, spreads = (t.flatten(1) for t in _residuals(self._logits(standard), targets))
            # How each output's coefficients, the intercept last, follow from the packed weights.
            jacobian = inputs.new_zeros(outputs, count + 1, len(prior))
            output, feature = torch.arange(outputs), torch.arange(count)
            jacobian[:, feature, feature] = self.slope.flatten()[:, None]
            jacobian[:, feature, count + feature] = decades[:, None]
            jacobian[output, :count, 2 * count + output] = self.index
            jacobian[output, count, 2 * count + outputs + output] = 1
            curvatures = torch.stack(list(map(curvature, known, spreads.T)))
            gradient = torch.einsum("oi,oip->p", errors.T @ inputs / len(inputs), jacobian)
            return gradient, (jacobian.mT @ curvatures @ jacobian).sum(0)

        return _minimise(loss, derivatives, start, prior, shrinkage)

    def _fit_calibration(self, logits: Tensor, targets: Tensor, penalty: float) -> None:
        terms = torch.stack([torch.ones_like(logits), logits, softplus(logits + 1)], -1)
        inputs = torch.stack([terms, terms * self.decades[:, None]], -1).reshape(-1, 6)

        def loss(packed: Tensor) -> Tensor:
            self.calibration.copy_(packed.view(3, 2))
            return log_loss(self._calibrated(logits), targets)

        def derivatives() -> tuple[Tensor, Tensor]:
            errors, spreads = (t.flatten() for t in _residuals(self._calibrated(logits), targets))
            return errors @ inputs / len(logits), (inputs.T * spreads) @ inputs / len(logits)

        zeros = inputs.new_zeros(6)
        _minimise(loss, derivatives, zeros, zeros, zeros + penalty)


def _packed(*parts: Tensor) -> Tensor:
    return torch.cat([part.flatten() for part in parts])


def _residuals(logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The loss's first and second derivative by each logit; 0 where the target is unknown."""
    chance = logits.sigmoid()
    return (chance - targets).nan_to_num_(), chance * (1 - chance) * ~targets.isnan()


def _minimise(
    loss: Callable[[Tensor], Tensor],
    derivatives: Callable[[], tuple[Tensor, Tensor]],
    weights: Tensor,
    prior: Tensor,
    shrinkage: Tensor,
) -> Tensor:
    """Gauss-Newton steps on ``loss + Σ shrinkage (weights - prior)²``, halved until they help.

    ``loss`` also sets the weights, and ``derivatives`` gives its gradient and curvature there.
    The features are nearly collinear, so methods without the curvature take ten times the steps.
    """

    def objective(tried: Tensor) -> float:
        return float(loss(tried) + (shrinkage * (tried - prior).square()).sum())

    best = objective(weights)
    for _ in range(_MOST_STEPS):
        gradient, curvature = derivatives()
        gradient = gradient + 2 * shrinkage * (weights - prior)
        step = torch.linalg.solve((curvature + (2 * shrinkage).diag()).double(), gradient.double())
        if not gradient.double() @ step > _TOLERANCE:
            break
        trials = (weights - step.float() / 2**halvings for halvings in range(12))
        better = ((tried, value) for tried in trials if (value := objective(tried)) < best)
        if (found := next(better, None)) is None:
            break
        weights, best = found
    loss(weights)
    return weights
