"""Training from the store: a trial on the earlier months, a refit on all, and the gate."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import torch

from flarepipe import console, times
from flarepipe.dataset.sheet import DataSheet, read_sheet
from flarepipe.errors import InputError
from flarepipe.forecast.schema import GAP
from flarepipe.model import registry
from flarepipe.model.card import Card
from flarepipe.model.configurations import Configuration, configuration_named
from flarepipe.model.predictor import Predictor
from flarepipe.model.registry import Decision
from flarepipe.network.loop import Progress, choose_device, one_thread
from flarepipe.settings import Settings
from flarepipe.store import Store
from flarepipe.training import describe, identity
from flarepipe.training.checkpoints import clear_checkpoints, read_checkpoint, write_checkpoint
from flarepipe.training.examples import load_examples
from flarepipe.training.fitting import RegionFitter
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
    configuration: str | Configuration = "service",
    seed: int = 0,
) -> TrainingResult:
    """Train on what was known before ``until``, register the model and decide on its service.

    A model's id follows from its data, code, configuration and seed. Running again after a
    kill resumes from the last epoch, and running again with nothing new changes nothing.
    """
    device = choose_device()
    if require_gpu and device.type != "cuda":
        raise InputError(
            "This run demands a GPU, and torch finds none. Check the driver, "
            "CUDA_VISIBLE_DEVICES, and that torch is a CUDA build."
        )
    if isinstance(configuration, str):
        configuration = configuration_named(configuration)
    configuration = replace(configuration, loop=replace(configuration.loop, seed=seed))
    sheet = read_sheet(store, dataset)
    _check(sheet, settings, configuration)

    small = configuration.network.encoder.lstm_units <= 32
    with store.lock("training"), one_thread() if small else nullcontext():
        examples = load_examples(store, sheet, min(until or times.now(), times.now()))
        live_ratios = describe.live_ratios(store, examples)
        regions = identity.regions_digest(examples, configuration)
        model_id = identity.model_id(store, examples, regions, live_ratios)
        if (card := registry.stored_card(store, model_id)) is None:
            fitter = RegionFitter(examples, configuration, device)
            card = _fit_and_register(store, model_id, fitter, regions, live_ratios)
        clear_checkpoints(store)

        if promote:
            return TrainingResult(card, registry.promote(store, model_id, settings.flux_scale))
        # Judging a model twice would undo an operator's rollback.
        earlier = [d for d in registry.read_service(store).decisions if d.model_id == model_id]
        if earlier:
            return TrainingResult(card, earlier[-1])
        return TrainingResult(card, registry.record(store, judge(store, card), settings.flux_scale))


def _check(sheet: DataSheet, settings: Settings, configuration: Configuration) -> None:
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
    if not configuration.network.encoder.usable_steps(sheet.spec.steps):
        raise InputError(f"Windows of {sheet.spec.observation_hours} h are too short to train on.")


def _fit_and_register(
    store: Store,
    model_id: str,
    fitter: RegionFitter,
    checkpoint: str,
    live_ratios: dict[str, float],
) -> Card:
    examples, configuration, device = fitter.examples, fitter.configuration, fitter.device

    def run(stage: str, rows: np.ndarray, **options: Any) -> tuple[Predictor, Progress]:
        console.notice(f"Fitting the {stage} weights on {len(rows):,} windows ({device.type})")
        name = f"{checkpoint}-{stage}"
        return fitter.fit(
            rows,
            resume=read_checkpoint(store, name),
            on_epoch=lambda state: write_checkpoint(store, name, state),
            **options,
        )

    trial, progress = run("trial", examples.earlier, validation=examples.held_back)
    if not np.isfinite(progress.train_loss + progress.validation_loss).all():
        raise InputError(
            "Training diverged: its loss is not a number. No model was registered. "
            "Try another --seed, and look for absurd values in the dataset."
        )
    final, _ = run("final", examples.labelled, epochs=progress.best_epoch)
    thresholds = fit_disks(store, examples, trial, final)
    card = Card(
        id=model_id,
        created=times.now(),
        configuration=asdict(configuration),
        spec=examples.sheet.spec,
        scaling=fitter.scaling,
        baseline_scaling=fitter.baseline_scaling,
        ranges=fitter.ranges,
        thresholds=thresholds,
        dataset=examples.sheet.name,
        dataset_fingerprint=examples.sheet.fingerprint,
        synthetic=examples.sheet.synthetic,
        train_start=examples.start,
        train_end=examples.end,
        held_back_from=examples.held_back_from,
        trial_has_disk=True,
        windows=len(examples.labelled),
        days=examples.rows["obs_end"].gather(examples.labelled).dt.date().n_unique(),
        flaring_regions=examples.flaring_regions(examples.labelled),
        seed=configuration.loop.seed,
        device=torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        epochs=progress.best_epoch,
        train_loss=progress.train_loss,
        validation_loss=progress.validation_loss,
        scores=describe.held_back_scores(fitter, trial),
        live_ratios=live_ratios,
        notes=describe.notes(examples),
    )
    weights = {registry.WEIGHTS: final.to_bytes(), registry.TRIAL_WEIGHTS: trial.to_bytes()}
    registry.register(store, card, weights)
    return card
