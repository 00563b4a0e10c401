"""Fitting a predictor's region parts to a dataset's windows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from flarepipe.dataset.splits import region_groups
from flarepipe.model.baselines import last_hour_means
from flarepipe.model.configurations import Configuration
from flarepipe.model.predictor import Predictor
from flarepipe.model.scaling import Scaling
from flarepipe.network.loop import Progress, fit
from flarepipe.network.ordered import CLASSES, log_loss
from flarepipe.training.examples import Examples, sample_of

_CALIBRATION_FOLDS = 4


class RegionFitter:
    """Holds the examples on the training device. It scales their windows in place."""

    def __init__(
        self, examples: Examples, configuration: Configuration, device: torch.device
    ) -> None:
        self.examples, self.configuration, self.device = examples, configuration, device
        self.spec = spec = examples.sheet.spec
        sample = examples.windows[sample_of(examples.earlier), :, -1]
        self.scaling = Scaling.fit(sample, spec.parameters, signed_log=configuration.signed_log)
        self.baseline_scaling = Scaling.fit(sample, spec.parameters, signed_log=True)
        last_values = examples.windows[sample_of(examples.labelled), :, -1]
        low, high = np.quantile(last_values, [0.001, 0.999], axis=0)
        self.ranges = dict(zip(spec.parameters, zip(low, high, strict=True), strict=True))
        self.last_hour = last_hour_means(examples.windows, self.baseline_scaling)
        self.windows, self.history, self.targets = (
            torch.from_numpy(array).to(device)
            for array in (self.scaling.apply(examples.windows), examples.history, examples.targets)
        )

    def fit(
        self,
        rows: np.ndarray,
        *,
        epochs: int | None = None,
        validation: np.ndarray | None = None,
        resume: dict[str, Tensor] | None = None,
        on_epoch: Callable[[dict[str, Tensor]], None] | None = None,
    ) -> tuple[Predictor, Progress]:
        """Fit on ``rows``, for a number of epochs or until ``validation`` stops improving."""
        configuration = self.configuration
        torch.manual_seed(configuration.loop.seed)
        predictor = Predictor(self.spec, configuration.network, self.scaling, self.baseline_scaling)
        self._fit_linear_parts(predictor.to(self.device), rows)
        progress = Progress()
        if configuration.network.members:
            chosen = torch.from_numpy(rows)
            # A small dataset is seen whole, or an epoch would be a handful of steps.
            drawn = max(int(len(rows) * configuration.epoch_share), 4096)
            progress = fit(
                predictor.network,
                self._batch_loss,
                lambda: chosen[torch.randperm(len(chosen))[:drawn]],
                replace(configuration.loop, epochs=epochs or configuration.loop.epochs),
                validate=None if validation is None else lambda net: self._loss(net, validation),
                resume=resume,
                on_epoch=on_epoch,
            )
        predictor.cpu().eval()
        rows = sample_of(rows)
        targets, history = self.examples.targets[rows][..., CLASSES], self.examples.history[rows]
        predictor.logistic.fit(self.last_hour[rows], targets)
        predictor.logistic_history.fit(np.hstack([self.last_hour[rows], history]), targets)
        return predictor, progress

    @torch.no_grad()
    def probabilities(self, network: torch.nn.Module, rows: np.ndarray) -> Tensor:
        device = next(network.buffers()).device
        return torch.cat(
            [
                network(self.windows[batch].to(device), self.history[batch].to(device))
                for batch in torch.from_numpy(rows).to(self.device).split(1024)
            ]
        )

    def _thinned(self, rows: np.ndarray) -> np.ndarray:
        """One window in three hours: more add time and no information."""
        return sample_of(rows)[:: max(3 // self.spec.stride_hours, 1)]

    def _fit_linear_parts(self, predictor: Predictor, rows: np.ndarray) -> None:
        penalty = self.configuration.linear_penalty / max(self.examples.flaring_regions(rows), 10)
        network, rows = predictor.network, self._thinned(rows)
        batches = torch.from_numpy(rows).to(self.device).split(1024)
        inputs = [network.linear_inputs(self.windows[b], self.history[b]) for b in batches]
        summary, joined = (torch.cat(parts) for parts in zip(*inputs, strict=True))
        folds = None
        if self.configuration.calibrated:
            groups = region_groups(self.examples.rows[rows])
            folds = torch.from_numpy(groups % _CALIBRATION_FOLDS).to(self.device)
        for part, features in (
            (network.without_history, summary),
            (network.with_history, joined),
            (predictor.from_history, self.history[rows]),
        ):
            part.fit(features, self.targets[rows], penalty=penalty, folds=folds)

    def _batch_loss(self, network: torch.nn.Module, rows: Tensor) -> Tensor:
        draw = torch.rand(len(rows), 1, device=self.device)
        hidden = draw < self.configuration.hidden_history_share
        history = self.history[rows].masked_fill(hidden, torch.nan)
        logits = network.member_logits(self.windows[rows], history)  # type: ignore[operator]
        return log_loss(logits, self.targets[rows])

    def _loss(self, network: torch.nn.Module, rows: np.ndarray) -> float:
        rows = self._thinned(rows)
        logits = self.probabilities(network, rows).logit(1e-7)
        return log_loss(logits, self.targets[rows][..., CLASSES]).item()
