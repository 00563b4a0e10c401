"""Fitting a predictor's parts: regions from a dataset's windows, the full disk from hindcasts."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import torch
from torch import Tensor

from flarepipe import scores
from flarepipe.dataset.events import seconds
from flarepipe.dataset.labels import outcome
from flarepipe.dataset.splits import region_groups
from flarepipe.forecast.inputs import gather_in_batches
from flarepipe.forecast.outcomes import in_hindsight
from flarepipe.forecast.schema import GAP
from flarepipe.model.baselines import last_hour_means
from flarepipe.model.card import Thresholds
from flarepipe.model.configurations import Configuration
from flarepipe.model.disk import disk_features, riskiest_region
from flarepipe.model.predictor import Predictor
from flarepipe.model.scaling import Scaling
from flarepipe.network.loop import Progress, fit
from flarepipe.network.ordered import CLASSES, LEVELS, log_loss
from flarepipe.parameters import SERIES
from flarepipe.store import Store
from flarepipe.training.examples import Examples, sample_of

ISSUE_EVERY = timedelta(hours=6)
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


def fit_disk(store: Store, predictor: Predictor, examples: Examples) -> dict[str, Thresholds]:
    """Fit the full disk on hindcasts of the training period, and fix the thresholds there.

    Going through the forecast's own code means that it sees outages and fallbacks as they occur.
    """
    spec, catalogue = predictor.spec, examples.catalogue
    last = examples.end - timedelta(hours=spec.horizons_hours[-1])
    issue_times = pl.datetime_range(examples.start + GAP, last, ISSUE_EVERY, eager=True)
    features, riskiest, region_forecasts, region_targets = [], [], [], []
    # Small batches, because the training windows are still in memory.
    for inputs in gather_in_batches(store, spec, issue_times.to_list(), catalogue, at_once=100):
        probabilities = predictor.predict_regions(inputs)
        features.append(disk_features(inputs, probabilities))
        riskiest.append(riskiest_region(inputs, probabilities))
        for series in SERIES:  # a forecast prefers live records, whatever the model was fitted to
            chosen = inputs.has_window & inputs.regions["series"].eq_missing(series).to_numpy()
            if chosen.any():
                rows = in_hindsight(store, inputs.regions.filter(chosen), series)
                start = seconds(rows["issue_time"])
                region_forecasts.append(probabilities[chosen])
                region_targets.append(
                    outcome(rows, catalogue, series, start, spec.horizons_hours).exceeded
                )
    targets = outcome(
        None, catalogue, spec.series, seconds(issue_times), spec.horizons_hours, LEVELS
    ).exceeded
    predictor.disk.fit(torch.cat(features), torch.from_numpy(targets))
    disk = predictor.disk(torch.cat(features), torch.cat(riskiest)).numpy()
    return {
        "region": _thresholds(np.concatenate(region_forecasts), np.concatenate(region_targets)),
        "full_disk": _thresholds(disk, targets[..., CLASSES]),
    }


def _thresholds(forecasts: np.ndarray, targets: np.ndarray) -> Thresholds:
    hss: np.ndarray = np.empty(targets.shape[1:])
    for target in np.ndindex(hss.shape):
        known = np.isfinite(forecasts[:, *target])
        hss[target] = scores.best_heidke_threshold(
            forecasts[known, *target], targets[known, *target]
        )
    base_rate = (np.nansum(targets, axis=0) + 0.5) / (np.isfinite(targets).sum(axis=0) + 1)
    return Thresholds(base_rate=base_rate.tolist(), hss=hss.tolist())
