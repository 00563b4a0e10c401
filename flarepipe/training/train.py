"""Training from the store: a trial on the earlier months, a refit on all, and the gate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
import torch

from flarepipe import console, times
from flarepipe.dataset.sheet import DataSheet, read_sheet
from flarepipe.errors import InputError
from flarepipe.inputs.cases import LabelledCases
from flarepipe.inputs.delays import DELAYS, GAP
from flarepipe.inputs.examples import Examples, load_examples
from flarepipe.inputs.features import sun_features
from flarepipe.model import registry
from flarepipe.model.card import Card, Design
from flarepipe.model.families import family_named
from flarepipe.model.family import Run
from flarepipe.model.predictor import Predictor
from flarepipe.model.scaling import Scaling
from flarepipe.model.service import Decision
from flarepipe.network.loop import Progress, choose_device
from flarepipe.periods import Period
from flarepipe.settings import Settings
from flarepipe.store import Store
from flarepipe.training import describe, identity
from flarepipe.training.checkpoints import clear_checkpoints, read_checkpoint, write_checkpoint
from flarepipe.training.gate import judge
from flarepipe.training.past import fit_disks


@dataclass(frozen=True)
class TrainingResult:
    card: Card
    decision: Decision


def train(
    store: Store,
    settings: Settings,
    *,
    until: datetime | None = None,
    promote: bool = False,
    require_gpu: bool = False,
    dataset: str = "default",
    family: str = "service",
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> TrainingResult:
    """Train on what was known before ``until``, register the model and decide on its service.

    A model's id follows from its data, code, family, options and seed. Running again after a
    kill resumes from the last epoch, and running again with nothing new changes nothing.
    """
    device = choose_device()
    if require_gpu and device.type != "cuda":
        raise InputError(
            "This run demands a GPU, and torch finds none. Check the driver, "
            "CUDA_VISIBLE_DEVICES, and that torch is a CUDA build."
        )
    family_named(family)
    sheet = read_sheet(store, dataset)
    _check(sheet, settings)

    with store.lock("training"):
        examples = load_examples(store, sheet, min(until or times.now(), times.now()))
        design = design_for(examples, family, options)
        live_ratios = describe.live_ratios(store, examples)
        regions = identity.regions_digest(examples, design, seed)
        model_id = identity.model_id(store, examples, regions, live_ratios)
        if (card := registry.stored_card(store, model_id)) is None:
            run = Run(seed, device)
            card = _fit_and_register(store, model_id, examples, design, run, regions, live_ratios)
        clear_checkpoints(store)

        if promote:
            return TrainingResult(card, registry.promote(store, model_id, settings.flux_scale))
        # Judging a model twice would undo an operator's rollback.
        earlier = [d for d in registry.read_service(store).decisions if d.model_id == model_id]
        if earlier:
            return TrainingResult(card, earlier[-1])
        return TrainingResult(card, registry.record(store, judge(store, card), settings.flux_scale))


def _check(sheet: DataSheet, settings: Settings) -> None:
    if sheet.imported_from is not None:
        raise InputError(
            f"The dataset {sheet.name!r} was imported, so it has no flare history or full disk to "
            "train a forecaster on. `flarepipe experiment` takes it."
        )
    if sheet.spec.flux_scale != settings.flux_scale:
        raise InputError(
            f"The dataset {sheet.name!r} is on the {sheet.spec.flux_scale} flux scale, but "
            f"FLAREPIPE_FLUX_SCALE is {settings.flux_scale}. Change the setting, or run "
            "`flarepipe dataset` under it."
        )
    if (lead := sheet.spec.lead_hours) not in (0, gap := GAP // timedelta(hours=1)):
        raise InputError(
            f"The dataset {sheet.name!r} has a lead time of {lead} hours, but a forecast always "
            f"starts {gap} hours after its window. Build a dataset with a lead time of 0 to train "
            "on; `flarepipe experiment` takes any."
        )


def design_for(examples: Examples, family: str, options: Mapping[str, Any] | None = None) -> Design:
    """A family's design for these examples. The scalings see no held-back window."""
    kind, spec, sample = family_named(family), examples.sheet.spec, examples.earlier.last_values()
    periods = [Period(0, hours) for hours in spec.horizons_hours]
    one_time = examples.labelled.rows["issue_time"].head(1)
    return Design(
        family=family,
        configuration=kind.defaults | dict(options or {}),
        spec=spec,
        periods={"region": periods, "full_disk": periods},
        region_features=examples.labelled.features.columns,
        sun_features=sun_features(one_time, examples.catalogue, DELAYS)[0].columns,
        delays=DELAYS,
        scaling=Scaling.fit(sample, spec.parameters, signed_log=kind.signed_log),
        baseline_scaling=Scaling.fit(sample, spec.parameters, signed_log=True),
    )


def _fit_and_register(
    store: Store,
    model_id: str,
    examples: Examples,
    design: Design,
    run: Run,
    checkpoint: str,
    live_ratios: dict[str, float],
) -> Card:
    def fit(stage: str, cases: LabelledCases, **more: Any) -> tuple[Predictor, Progress]:
        console.notice(f"Fitting the {stage} weights on {len(cases):,} windows ({run.device.type})")
        name, predictor = f"{checkpoint}-{stage}", Predictor(design)
        resume, on_epoch = read_checkpoint(store, name), partial(write_checkpoint, store, name)
        return predictor, predictor.fit_regions(
            cases, replace(run, resume=resume, on_epoch=on_epoch, **more)
        )

    trial, progress = fit("trial", examples.earlier, held_back=examples.held_back)
    if not np.isfinite(progress.train_loss + progress.validation_loss).all():
        raise InputError(
            "Training diverged: its loss is not a number. No model was registered. "
            "Try another --seed, and look for absurd values in the dataset."
        )
    final, _ = fit("final", examples.labelled, epochs=progress.best_epoch)
    thresholds = fit_disks(store, examples, trial, final)
    card = Card(
        id=model_id,
        created=times.now(),
        **dict(design),
        ranges=describe.ranges(examples),
        thresholds=thresholds,
        dataset=examples.sheet.name,
        dataset_fingerprint=examples.sheet.fingerprint,
        synthetic=examples.sheet.synthetic,
        train_start=examples.start,
        train_end=examples.end,
        held_back_from=examples.held_back_from,
        trial_has_disk=True,
        windows=len(examples.labelled),
        days=examples.labelled.rows["obs_end"].dt.date().n_unique(),
        flaring_regions=examples.labelled.flaring_regions,
        seed=run.seed,
        device=torch.cuda.get_device_name(run.device) if run.device.type == "cuda" else "cpu",
        epochs=progress.best_epoch,
        train_loss=progress.train_loss,
        validation_loss=progress.validation_loss,
        scores=describe.held_back_scores(examples, trial),
        live_ratios=live_ratios,
        notes=describe.notes(examples),
    )
    weights = {registry.WEIGHTS: final.to_bytes(), registry.TRIAL_WEIGHTS: trial.to_bytes()}
    registry.register(store, card, weights)
    return card
