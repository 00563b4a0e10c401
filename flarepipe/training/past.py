"""The forecasts of the training period, on which the full disk and the thresholds are fitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl
import torch

from flarepipe import scores
from flarepipe.dataset.labels import outcome
from flarepipe.forecast.inputs import Inputs, gather_in_batches
from flarepipe.forecast.outcomes import in_hindsight
from flarepipe.forecast.schema import GAP
from flarepipe.frames import epoch_seconds
from flarepipe.model.card import Thresholds
from flarepipe.model.disk import disk_features, riskiest_region
from flarepipe.model.predictor import Predictor
from flarepipe.network.ordered import CLASSES, LEVELS
from flarepipe.parameters import SERIES
from flarepipe.store import Store
from flarepipe.training.examples import Examples

ISSUE_EVERY = timedelta(hours=6)


@dataclass(frozen=True)
class PastIssues:
    """What some issue times knew, and what followed. Targets are NaN where unknown."""

    inputs: Inputs
    #: Issues × horizons × flux levels.
    disk_targets: np.ndarray
    #: Regions × horizons × classes, for those with a window.
    region_targets: np.ndarray


def past_issues(store: Store, examples: Examples) -> Iterator[PastIssues]:
    """Going through the forecast's own code, they meet outages and fallbacks as those occur."""
    spec, catalogue = examples.sheet.spec, examples.catalogue
    horizons = spec.horizons_hours
    last = examples.end - timedelta(hours=horizons[-1])
    issue_times = pl.datetime_range(examples.start + GAP, last, ISSUE_EVERY, eager=True)
    # Small batches, because the training windows are still in memory.
    for inputs in gather_in_batches(store, spec, issue_times.to_list(), catalogue, at_once=100):
        regions = np.full((inputs.regions.height, len(horizons), len(CLASSES)), np.nan, np.float32)
        for series in SERIES:  # a forecast prefers live records, whatever the model was fitted to
            chosen = inputs.has_window & inputs.regions["series"].eq_missing(series).to_numpy()
            if chosen.any():
                rows = in_hindsight(store, inputs.regions.filter(chosen), series)
                start = epoch_seconds(rows["issue_time"])
                regions[chosen] = outcome(rows, catalogue, series, start, horizons).exceeded
        start = epoch_seconds(inputs.issues["issue_time"])
        disk = outcome(None, catalogue, spec.series, start, horizons, LEVELS).exceeded
        yield PastIssues(inputs, disk, regions[inputs.has_window])


def fit_disks(
    store: Store, examples: Examples, trial: Predictor, final: Predictor
) -> dict[str, Thresholds]:
    """Fit both predictors' full disk, and return the thresholds of the final one."""
    trial_parts, final_parts, targets, ends, region_parts = [], [], [], [], []
    for past in past_issues(store, examples):
        inputs, regions = past.inputs, final.predict_regions(past.inputs)
        final_parts.append((disk_features(inputs, regions), riskiest_region(inputs, regions)))
        trial_parts.append(disk_features(inputs, trial.predict_regions(inputs)))
        region_parts.append((regions[inputs.has_window], past.region_targets))
        targets.append(torch.from_numpy(past.disk_targets))
        ends.append(inputs.issues["issue_time"] + timedelta(hours=final.spec.horizons_hours[-1]))
    features, riskiest = map(torch.cat, zip(*final_parts, strict=True))
    observed = torch.cat(targets)
    earlier = int((pl.concat(ends) <= examples.held_back_from).sum())
    trial.disk.fit(torch.cat(trial_parts)[:earlier], observed[:earlier])
    final.disk.fit(features, observed)
    disk = final.disk(features, riskiest).numpy()
    return {
        "region": _thresholds(*map(np.concatenate, zip(*region_parts, strict=True))),
        "full_disk": _thresholds(disk, observed[..., CLASSES].numpy()),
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
