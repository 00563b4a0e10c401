"""Fitting the region part: a trial on the earlier months, then the final weights on all."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import safetensors.torch
import torch
from torch import Tensor

from flarepipe import console
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.errors import InputError
from flarepipe.flares.catalogue import Catalogue
from flarepipe.inputs.cases import LabelledCases
from flarepipe.inputs.delays import DELAYS, GAP
from flarepipe.inputs.examples import Examples, region_periods
from flarepipe.inputs.features import FALLBACK_ONLY, as_matrix, region_features
from flarepipe.inputs.gather import Inputs, gather
from flarepipe.inputs.past import SunExamples, spaced_times, with_region_levels
from flarepipe.model import registry
from flarepipe.model.card import Design
from flarepipe.model.families import family_named, origin_of
from flarepipe.model.family import Run, fit_on_regions
from flarepipe.model.predictor import Predictor
from flarepipe.model.scaling import Scaling
from flarepipe.network.levels import CLASS_LEVELS
from flarepipe.network.loop import Progress, one_thread
from flarepipe.store import Store
from flarepipe.training import describe
from flarepipe.training.parts import FILES, SUN_PREFIX, Part, part_digest, parts_of

#: The past issues are held in memory with their windows.
_MOST_PAST_ISSUES, _MOST_PAST_WINDOWS = 3000, 30_000
Past = list[tuple[Inputs, np.ndarray]]

# safetensors notices a file that was cut short, but not a changed byte.
_CHECKSUM = "checksum"


def design_for(
    spec: DatasetSpec,
    features: list[str],
    sample: np.ndarray,
    family: str,
    options: Mapping[str, Any] | None = None,
) -> Design:
    """A region part's design. ``sample`` is records × parameters, for the scalings."""
    kind, periods = family_named(family), region_periods(spec)
    return Design(
        family=family,
        family_package=origin_of(family)[0],
        configuration=kind.defaults | dict(options or {}),
        spec=spec,
        periods={"region": periods, "full_disk": periods},
        region_features=features,
        fallback_features=[n for n in features if n.startswith("flares_")] + FALLBACK_ONLY,
        sun_features=[],
        delays=DELAYS,
        scaling=Scaling.fit(sample, spec.parameters, signed_log=kind.signed_log),
        baseline_scaling=Scaling.fit(sample, spec.parameters, signed_log=True),
    )


def fit_region_part(
    store: Store, examples: Examples, family: str, options: Mapping[str, Any] | None, run: Run
) -> Part:
    """A part that a registered model has already is taken from there."""
    sheet, cases = examples.sheet, examples.labelled
    sample = examples.earlier.last_values()  # the scalings see no held-back window
    design = design_for(sheet.spec, cases.features.columns, sample, family, options)
    trial, final = Predictor(design), Predictor(design)
    most = min(
        _MOST_PAST_WINDOWS * cases.rows["obs_end"].n_unique() // len(cases), _MOST_PAST_ISSUES
    )
    past = _past_issues(store, final, examples.catalogue, examples.start + GAP, examples.end, most)
    live_ratios = describe.live_ratios(store, examples)
    settings = f"{design.model_dump_json()}{run.seed}{sheet.fingerprint}"
    checkpoint = part_digest(
        [settings, *origin_of(family)[1], cases.features.to_numpy(), cases.levels]
    )
    part_id = part_digest([f"{checkpoint}{live_ratios}", *_contents(past)])
    for card in registry.list_cards(store):
        if card.regions_id == part_id:
            return parts_of(store, card)[0]

    def fit(predictor: Predictor, stage: str, cases: LabelledCases, **more: Any) -> Progress:
        console.notice(f"Fitting the {stage} weights on {len(cases):,} windows ({run.device.type})")
        name = f"{checkpoint}-{stage}"
        resume, on_epoch = read_checkpoint(store, name), partial(write_checkpoint, store, name)
        predictor.baseline.fit(cases, run)
        found = predictor.family.fit(cases, replace(run, resume=resume, on_epoch=on_epoch, **more))
        return found or Progress()

    progress = fit(trial, "trial", examples.earlier, held_back=examples.held_back)
    if not np.isfinite(progress.train_loss + progress.validation_loss).all():
        raise InputError(
            "Training diverged: its loss is not a number. No model was registered. "
            "Try another --seed, and look for absurd values in the dataset."
        )
    fit(final, "final", cases, epochs=progress.best_epoch)
    fields = {
        "regions_id": part_id,
        "regions_trained": [(examples.start, examples.end)],
        "held_back_from": examples.held_back_from,
        "ranges": describe.ranges(examples),
        "dataset": sheet.name,
        "dataset_fingerprint": sheet.fingerprint,
        "synthetic": sheet.synthetic,
        "windows": len(cases),
        "days": cases.rows["obs_end"].dt.date().n_unique(),
        "flaring_regions": cases.flaring_regions,
        "seed": run.seed,
        "device": torch.cuda.get_device_name(run.device) if run.device.type == "cuda" else "cpu",
        "epochs": progress.best_epoch,
        "train_loss": progress.train_loss,
        "validation_loss": progress.validation_loss,
        "scores": describe.held_back_scores(examples, trial),
        "live_ratios": live_ratios,
        "notes": describe.notes(examples),
    }
    return _finish(trial, final, past, fields)


def fit_without_records(
    store: Store, spec: DatasetSpec, catalogue: Catalogue, sun: SunExamples
) -> Part:
    """For a store without windows: a part in which flare history alone forecasts each region."""
    start, end = sun.spans[0][0], sun.spans[-1][1]
    names = region_features(gather(store, spec, [start], catalogue).regions, catalogue)[0].columns
    design = design_for(spec, names, np.ones((1, len(spec.parameters))), "logistic")
    design = design.model_copy(update={"reads_records": False})
    trial, final = Predictor(design), Predictor(design)
    past = _past_issues(store, final, catalogue, start, end, _MOST_PAST_ISSUES)
    fields = {
        "regions_id": part_digest([design.model_dump_json(), *_contents(past)]),
        "regions_trained": sun.spans,
        "held_back_from": sun.held_back_from,
        "synthetic": store.synthetic,
    }
    return _finish(trial, final, past, fields)


def _past_issues(
    store: Store,
    predictor: Predictor,
    catalogue: Catalogue,
    start: datetime,
    end: datetime,
    most: int,
) -> Past:
    periods = predictor.design.periods["region"]
    issue_times = spaced_times(start, end - periods[-1].end, most)
    batches = predictor.gather(store, issue_times, catalogue)
    return with_region_levels(store, batches, catalogue, periods)


def _contents(past: Past) -> Iterator[str | np.ndarray]:
    for inputs, levels in past:
        yield from (inputs.regions.write_json(), inputs.region_features.to_numpy())
        yield from (inputs.windows, levels)


def _finish(trial: Predictor, final: Predictor, past: Past, fields: dict[str, Any]) -> Part:
    """Fit the fallback on past issues, where it meets the limbs and outages that it is for."""
    rows = pl.concat(inputs.regions for inputs, _ in past)
    features = pl.concat(inputs.region_features for inputs, _ in past)
    history = torch.from_numpy(as_matrix(features, final.design.fallback_features))
    levels = np.concatenate([found for _, found in past])
    regions = rows["noaa_ars"].list.first().fill_null(0).to_numpy()
    ends = rows["issue_time"] + final.design.periods["region"][-1].end
    for predictor, chosen in (trial, ends <= fields["held_back_from"]), (final, ends.is_not_null()):
        at = np.flatnonzero(chosen & rows["has_history"])
        with one_thread():
            fit_on_regions(predictor.from_history, history[at], levels[at], regions[at])
    forecasts = np.concatenate([final.predict_regions(inputs).values for inputs, _ in past])
    usual = rows["fallback"].is_null().to_numpy() | (not final.design.reads_records)
    thresholds = describe.thresholds(forecasts[usual], levels[usual][..., CLASS_LEVELS])
    weights = {
        file: {key: a for key, a in predictor.arrays().items() if not key.startswith(SUN_PREFIX)}
        for file, predictor in zip(FILES, (trial, final), strict=True)
    }
    return Part(dict(final.design) | fields | {"thresholds": {"region": thresholds}}, weights)


def write_checkpoint(store: Store, name: str, state: dict[str, Tensor]) -> None:
    data = safetensors.torch.save(state | {_CHECKSUM: torch.tensor(_checksum(state))})
    store.state("training").write_bytes(f"{name}.safetensors", data)


def read_checkpoint(store: Store, name: str) -> dict[str, Tensor] | None:
    """None if it is absent or damaged: the fit then starts over, and ends the same."""
    state = store.state("training").read_rebuildable(f"{name}.safetensors", safetensors.torch.load)
    if state is None or _CHECKSUM not in state:
        return None
    return state if state.pop(_CHECKSUM).tolist() == _checksum(state) else None


def clear_checkpoints(store: Store) -> None:
    folder = store.state("training")
    for name in folder.files():
        folder.delete(name)


def _checksum(state: dict[str, Tensor]) -> list[int]:
    return list(hashlib.sha256(safetensors.torch.save(state)).digest())
