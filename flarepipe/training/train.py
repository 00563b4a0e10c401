"""Training from the store: a region part, a whole-Sun part, and the gate for each."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from flarepipe import console, times
from flarepipe.dataset.sheet import DataSheet, read_sheet
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.errors import InputError, NotEnoughDataError, StoreError
from flarepipe.flares.catalogue import Catalogue, load_catalogue
from flarepipe.inputs.delays import GAP
from flarepipe.inputs.examples import Examples, load_examples
from flarepipe.inputs.past import SunExamples, sun_examples
from flarepipe.model import registry
from flarepipe.model.card import Card
from flarepipe.model.families import family_named
from flarepipe.model.family import Run
from flarepipe.model.service import Decision
from flarepipe.network.loop import choose_device
from flarepipe.settings import Settings
from flarepipe.sharp.records import stored_months
from flarepipe.store import Store
from flarepipe.times import HOUR, SECOND
from flarepipe.training.gate import judge
from flarepipe.training.parts import parts_of, register_model
from flarepipe.training.region_part import clear_checkpoints, fit_region_part, fit_without_records
from flarepipe.training.sun_part import choose_sun_part

_SUN_ALONE_DAYS = 360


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
    until = min(until or times.now(), times.now())
    with store.lock("training") if store.flares.months() else nullcontext():
        examples, catalogue, sun_data = _load(store, settings, dataset, until)
        kept_regions = kept_sun = None
        # A part that has seen later times would carry them into a test of those times.
        if (donor := _donor(store, settings)) and donor.whole_sun:
            parts = parts_of(store, donor)
            kept_regions = parts[0] if donor.regions_end <= until else None
            kept_sun = parts[1] if donor.whole_sun.trained[-1][1] <= until else None
        if examples:
            regions = fit_region_part(store, examples, family, options, Run(seed, device))
        elif family != "service":
            raise NotEnoughDataError(f"The store has no SHARP records to train {family!r} on.")
        elif donor and kept_regions and donor.reads_records:
            regions = kept_regions
        else:
            spec = DatasetSpec.from_settings(settings)
            regions = fit_without_records(store, spec, catalogue, sun_data)
        sun, why = choose_sun_part(sun_data, kept_sun)
        console.notice(why)
        if regions is kept_regions and sun is kept_sun:
            raise NotEnoughDataError(f"There are no windows to train the regions on. {why}")
        card = register_model(store, regions, sun)
        clear_checkpoints(store)
        if promote:
            return TrainingResult(card, registry.promote(store, card.id, settings.flux_scale))
        decision = _decide(store, card, why, later=None if kept_sun else donor)
        serves = donor and donor.id == registry.serving_id(store, settings.flux_scale)
        if not decision.promoted and serves and kept_regions and kept_sun and sun is not kept_sun:
            other = _decide(store, register_model(store, kept_regions, sun), why)
            console.notice(f"With the region part in service, as {other.model_id}: {other.reason}")
        return TrainingResult(card, decision)


def _load(
    store: Store, settings: Settings, dataset: str, until: datetime
) -> tuple[Examples | None, Catalogue, SunExamples]:
    """The regions' examples and the whole Sun's. A year of flares may do without the first."""
    scale = settings.flux_scale
    try:
        sheet = read_sheet(store, dataset)
        _check(sheet, settings)
        examples = load_examples(store, sheet, until)
        return examples, examples.catalogue, sun_examples(store, examples.catalogue, scale, until)
    except NotEnoughDataError as error:
        # Records that were never windowed are a step left out, not a store without records.
        records = stored_months(store, "definitive")
        if dataset == "default" and not any(month < times.month_name(until) for month in records):
            catalogue = load_catalogue(store, scale, end=until + SECOND)
            with suppress(NotEnoughDataError):
                if (sun := sun_examples(store, catalogue, scale, until)).days() >= _SUN_ALONE_DAYS:
                    return None, catalogue, sun
        raise error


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
    if (lead := sheet.spec.lead_hours) not in (0, gap := GAP // HOUR):
        raise InputError(
            f"The dataset {sheet.name!r} has a lead time of {lead} hours, but a forecast always "
            f"starts {gap} hours after its window. Build a dataset with a lead time of 0 to train "
            "on; `flarepipe experiment` takes any."
        )


def _donor(store: Store, settings: Settings) -> Card | None:
    """The model whose parts a new one may keep: that in service, or else the bundled one."""
    cards = [registry.bundled_card()]
    with suppress(StoreError, InputError):  # a new model may be the way out of a damaged one
        serving = registry.serving_card(store, settings.flux_scale)
        registry.check_weights(store, serving)
        cards.insert(0, serving)
    wanted = settings.flux_scale, store.synthetic
    alike = (c for c in cards if c.whole_sun and (c.spec.flux_scale, c.synthetic) == wanted)
    return next(alike, None)


def _decide(store: Store, card: Card, why_this_sun: str, *, later: Card | None = None) -> Decision:
    """``later`` is a model whose whole-Sun part was passed over for having seen later times."""
    # Judging a model twice would undo an operator's rollback.
    if earlier := [d for d in registry.read_service(store).decisions if d.model_id == card.id]:
        return earlier[-1]
    decision = judge(store, card)
    if decision.promoted and (withdrawn := registry.withdrawn_with_part(store, card)):
        decision.promoted = False
        decision.reason = f"It has a part of {withdrawn}, which was rolled back."
    if later and decision.promoted:
        decision.promoted = False
        decision.reason = f"Its flares end before those that {later.id} learned the whole Sun from."
    decision.reason = f"{decision.reason} {why_this_sun}"
    return registry.record(store, decision, card.spec.flux_scale)
