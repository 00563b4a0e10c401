"""The stored models, which one is in service, and every decision that put it there."""

import re
from collections.abc import Callable
from importlib.resources import files
from typing import TypeVar, get_args

import numpy as np
import safetensors.numpy

from flarepipe.errors import InputError, NotEnoughDataError, StoreError
from flarepipe.model.card import Card
from flarepipe.model.plugins import find_plugin
from flarepipe.model.service import Decision, ServiceLog, places, read_copies, write_copies
from flarepipe.parameters import own_parameters
from flarepipe.settings import FluxScale
from flarepipe.sharp.records import absent_from_live_records
from flarepipe.store import Store
from flarepipe.store.kinds import NAME

T = TypeVar("T")

CARD, WEIGHTS, TRIAL_WEIGHTS = "card.json", "weights.safetensors", "trial.safetensors"
_LONGEST_LIVE_WINDOW_HOURS = 60
_BUNDLED = files("flarepipe.model") / "bundled"
#: The first release copied its bundled model into a store without starting the service record.
_FIRST_BUNDLED_ID = "20150101-2a67d8bf"


def read_service(store: Store) -> ServiceLog:
    """The record or its copy. It is begun before any model is stored, so its loss shows."""
    if service := next(filter(None, read_copies(store)), None):
        return service
    others = set(model_ids(store)) - {_FIRST_BUNDLED_ID, bundled_card().id}
    trained = any(CARD in store.model(model_id).files() for model_id in others)
    return ServiceLog(served={}, decisions=[], lost=list(get_args(FluxScale)) if trained else [])


def bundled_card() -> Card:
    return Card.model_validate_json((_BUNDLED / CARD).read_bytes())


def model_ids(store: Store) -> list[str]:
    return [name for name in store.models.folders() if is_model_folder(store, name)]


def is_model_folder(store: Store, name: str) -> bool:
    """Whether this folder under models/ is no copy: those hold the card of another id."""
    if not re.fullmatch(NAME, name):
        return False
    return not (card := _sound_card(store, name)) or card.id == name


def list_cards(store: Store) -> list[Card]:
    """The models with a sound card, oldest first. A folder without a card is a run under way."""
    cards = (_sound_card(store, model_id) for model_id in model_ids(store))
    return sorted((card for card in cards if card), key=lambda card: card.created)


def stored_card(store: Store, model_id: str) -> Card | None:
    return _read(store, model_id, CARD, Card.model_validate_json)


def _sound_card(store: Store, model_id: str) -> Card | None:
    return store.model(model_id).read_rebuildable(CARD, Card.model_validate_json)


def _read(store: Store, model_id: str, name: str, parse: Callable[[bytes], T]) -> T | None:
    """A model's file. A damaged one of the bundled model reads as absent: the package has it."""
    folder = store.model(model_id)
    return (folder.read_rebuildable if model_id == bundled_card().id else folder.read)(name, parse)


def read_card(store: Store, model_id: str) -> Card:
    card = stored_card(store, model_id) or bundled_card()
    if card.id != model_id:
        raise InputError(
            f"There is no {store.model(model_id).location(CARD)}. "
            "`flarepipe models` lists the models."
        )
    return card


def read_weights(store: Store, card: Card, name: str, parse: Callable[[bytes], T]) -> T:
    if (weights := _read(store, card.id, name, parse)) is not None:
        return weights
    if card.id != bundled_card().id:
        raise StoreError(store.model(card.id).fault(name, "is missing"))
    return parse((_BUNDLED / name).read_bytes())


def check_weights(store: Store, card: Card) -> None:
    """Fail if the weights or the family are missing, or a file is damaged. It imports no torch."""
    check_family(card)
    folder = store.model(card.id)
    folder.read(CARD, Card.model_validate_json)
    folder.read(WEIGHTS, safetensors.deserialize)
    if fault := why_not_finite(store, card):
        raise StoreError(fault)


def check_family(card: Card) -> None:
    if card.family_package and not find_plugin(card.family):
        raise InputError(
            f"Model {card.id} is of the family {card.family!r}, which is not installed here. "
            f"Install {card.family_package} beside flarepipe, or choose another model: "
            "`flarepipe models` lists them."
        )


def why_not_live(store: Store, card: Card) -> str | None:
    """Why live forecasts could not give the model its inputs, if they could not."""
    if card.spec.observation_hours > _LONGEST_LIVE_WINDOW_HOURS:
        why = f"a daily run fetches records for windows of up to {_LONGEST_LIVE_WINDOW_HOURS} hours"
    elif lacking := ", ".join(card.spec.lorentz_parameters):
        why = f"it needs {lacking} from cgem.lorentz, which has no near-real-time version and "
        why += "arrives over a month late"
    elif lacking := ", ".join(
        absent_from_live_records(store, own_parameters(card.spec.parameters))
    ):
        why = f"the live records lack {lacking}. JSOC does not give it, so it must keep coming by "
        why += "`flarepipe import sharp --nrt`"
    else:
        return None
    return f"Model {card.id} cannot go into service: {why}."


def why_not_finite(store: Store, card: Card) -> str | None:
    tensors = read_weights(store, card, WEIGHTS, safetensors.numpy.load)
    if all(np.isfinite(values).all() for values in tensors.values()):
        return None
    return f"Model {card.id} cannot serve: its weights hold NaN or infinity."


def register(store: Store, card: Card, weights: dict[str, bytes]) -> None:
    _keep_service(store)
    folder = store.model(card.id)
    for name, data in (weights | {"card.md": card.markdown().encode()}).items():
        folder.write_bytes(name, data)
    folder.write_json(CARD, card)  # last: this is what registers it


def keep_in_store(store: Store, card: Card) -> None:
    """Copy the bundled model in once it is used, since an upgrade may replace it.

    A damaged copy is made again, and so is one of the two service records.
    """
    _keep_service(store)
    if card.id != bundled_card().id:
        return
    folder, names = store.model(card.id), (WEIGHTS, TRIAL_WEIGHTS)
    weights = (folder.read_rebuildable(name, safetensors.deserialize) for name in names)
    if not (stored_card(store, card.id) and all(weights)):
        register(store, bundled_card(), {name: (_BUNDLED / name).read_bytes() for name in names})


def _keep_service(store: Store) -> None:
    record, copy = read_copies(store)
    if record is None or record != copy:
        with store.lock("models"):
            write_copies(store, read_service(store))


def _served(store: Store, service: ServiceLog, flux_scale: FluxScale) -> list[str]:
    if flux_scale in service.lost:
        (folder, name), _ = places(store)
        raise StoreError(
            f"{folder.location(name)} was damaged or deleted, so the model in service is unknown. "
            "Restore it from a backup, or choose one with `flarepipe models promote ID`. "
            "`flarepipe models` lists them, and each forecast names the one that made it."
        )
    return service.served.get(flux_scale, [])


def serving_id(store: Store, flux_scale: FluxScale) -> str:
    """The last model promoted on this scale, or else the bundled one, whatever its scale."""
    served = _served(store, read_service(store), flux_scale)
    return served[-1] if served else bundled_card().id


def serving_card(store: Store, flux_scale: FluxScale) -> Card:
    served = _served(store, read_service(store), flux_scale)
    return read_card(store, served[-1]) if served else bundled_card()


def card_in_service(store: Store, flux_scale: FluxScale) -> Card:
    return check_scale(serving_card(store, flux_scale), flux_scale)


def check_scale(card: Card, flux_scale: FluxScale) -> Card:
    if card.spec.flux_scale != flux_scale:
        raise NotEnoughDataError(
            f"Model {card.id} is on the {card.spec.flux_scale} flux scale, but "
            f"FLAREPIPE_FLUX_SCALE is {flux_scale}. Change the setting, or run "
            "`flarepipe dataset` and `flarepipe train` under it."
        )
    return card


def record(store: Store, decision: Decision, flux_scale: FluxScale) -> Decision:
    """Keep a decision, and act on it in the same write."""
    with store.lock("models"):
        service = read_service(store)
        if decision.promoted and flux_scale in service.lost:
            service.lost.remove(flux_scale)
        served = service.served.setdefault(flux_scale, [])
        if decision.promoted and served[-1:] != [decision.model_id]:
            served.append(decision.model_id)
        service.decisions.append(decision)
        write_copies(store, service)
    return decision


def ready_to_serve(store: Store, model_id: str, flux_scale: FluxScale) -> None:
    """Fail unless the model can issue live forecasts, and see that the store has it."""
    card = check_scale(read_card(store, model_id), flux_scale)
    if refusal := why_not_live(store, card) or why_not_finite(store, card):
        raise InputError(refusal)
    keep_in_store(store, card)
    check_weights(store, card)


def promote(store: Store, model_id: str, flux_scale: FluxScale) -> Decision:
    ready_to_serve(store, model_id, flux_scale)
    reason = "Promoted without the gate."
    return record(
        store, Decision(model_id=model_id, by="operator", promoted=True, reason=reason), flux_scale
    )


def roll_back(store: Store, flux_scale: FluxScale) -> Decision:
    """Return to the model that served before the present one."""
    with store.lock("models"):
        service = read_service(store)
        served, bundled = _served(store, service, flux_scale), bundled_card()
        line = [bundled.id] * (bundled.spec.flux_scale == flux_scale) + served
        if len(line) < 2:
            raise InputError(f"No earlier model has served on the {flux_scale} flux scale.")
        restored, withdrawn = line[-2], served.pop()
        try:
            check_weights(store, read_card(store, restored))
        except (InputError, StoreError) as error:
            raise InputError(
                f"Cannot return to {restored}, so {withdrawn} stays in service. {error} "
                "`flarepipe models promote ID` chooses another."
            ) from None
        reason = f"Rolled back from {withdrawn}."
        service.decisions.append(
            Decision(model_id=restored, by="operator", promoted=True, reason=reason)
        )
        write_copies(store, service)
    return service.decisions[-1]


def withdrawn_with_part(store: Store, card: Card) -> str | None:
    """A model that was rolled back and shares a part with this one that has not served since."""
    service, cards = read_service(store), {c.id: c for c in (*list_cards(store), bundled_card())}
    standing = {bundled_card().id, *service.served.get(card.spec.flux_scale, [])} & cards.keys()
    new = card.part_ids.difference(*(cards[model_id].part_ids for model_id in standing))
    once_served = (d.model_id for d in service.decisions if d.promoted and d.model_id in cards)
    return next((model_id for model_id in once_served if cards[model_id].part_ids & new), None)
