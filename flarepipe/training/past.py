"""The forecasts of the training period, on which the full disk and the thresholds are fitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl
import torch

from flarepipe import scores
from flarepipe.dataset.labels import outcome
from flarepipe.frames import epoch_seconds
from flarepipe.inputs.delays import DELAYS, GAP
from flarepipe.inputs.examples import Examples
from flarepipe.inputs.gather import Inputs, gather_in_batches
from flarepipe.inputs.hindsight import in_hindsight
from flarepipe.model.card import Thresholds
from flarepipe.model.predictor import Predictor
from flarepipe.network.levels import CLASS_LEVELS, LEVELS
from flarepipe.network.loop import one_thread
from flarepipe.parameters import SERIES
from flarepipe.store import Store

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
    for inputs in gather_in_batches(store, spec, issue_times.to_list(), catalogue, DELAYS):
        regions = np.full(
            (inputs.regions.height, len(horizons), len(CLASS_LEVELS)), np.nan, np.float32
        )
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
    past = list(past_issues(store, examples))
    observed = torch.from_numpy(np.concatenate([part.disk_targets for part in past]))
    ends = pl.concat(part.inputs.issues["issue_time"] for part in past) + final.design.reach
    for predictor, rows in (trial, int((ends <= examples.held_back_from).sum())), (final, None):
        regions = [predictor.predict_regions(part.inputs) for part in past]
        features = map(predictor.disk.features, (part.inputs for part in past), regions)
        history, rates = map(torch.cat, zip(*features, strict=True))
        with one_thread():
            predictor.disk.fit(history[:rows], rates[:rows], observed[:rows])
    pairs = list(zip(past, regions, strict=True))
    windowed = np.concatenate([found.values[part.inputs.has_window] for part, found in pairs])
    disk = np.concatenate([final.disk.predict(part.inputs, found).values for part, found in pairs])
    return {
        "region": _thresholds(windowed, np.concatenate([part.region_targets for part in past])),
        "full_disk": _thresholds(disk, observed[..., CLASS_LEVELS].numpy()),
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
