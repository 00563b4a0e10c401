"""The stored models, which one is in service, and every decision that put it there."""

from collections.abc import Callable
from datetime import datetime
from importlib.resources import files
from typing import Literal, TypeVar

import safetensors
from pydantic import BaseModel

from flarepipe import times
from flarepipe.errors import InputError, NotEnoughDataError, StoreError
from flarepipe.model.card import Card
from flarepipe.settings import FluxScale
from flarepipe.store import Store

T = TypeVar("T")

CARD, WEIGHTS, TRIAL_WEIGHTS = "card.json", "weights.safetensors", "trial.safetensors"
_SERVICE = "service.json"
_BUNDLED = files("flarepipe.model") / "bundled"


class Comparison(BaseModel):
    """The rival's Brier score minus the new model's, on the same rows: above 0 favours the new."""

    rival: str
    flare_class: str
    rows: int
    flaring_regions: int
    gain: float
    low: float
    high: float


class Decision(BaseModel):
    time: datetime
    model_id: str
    by: Literal["gate", "operator"]
    promoted: bool
    reason: str
    comparisons: list[Comparison] = []


class Service(BaseModel):
    #: Per flux scale, the models that have served, oldest first; the last is in service.
    served: dict[FluxScale, list[str]] = {}
    decisions: list[Decision] = []


def read_service(store: Store) -> Service:
    return store.state("models").read(_SERVICE, Service.model_validate_json) or Service()


def bundled_card() -> Card:
    return Card.model_validate_json((_BUNDLED / CARD).read_bytes())


def list_cards(store: Store) -> list[Card]:
    """The registered models, oldest first. A folder without a card is a run under way."""
    cards = (stored_card(store, model_id) for model_id in store.models.folders())
    return sorted((card for card in cards if card), key=lambda card: card.created)


def stored_card(store: Store, model_id: str) -> Card | None:
    return store.model(model_id).read(CARD, Card.model_validate_json)


def read_card(store: Store, model_id: str) -> Card:
    card = stored_card(store, model_id) or bundled_card()
    if card.id != model_id:
        raise InputError(
            f"There is no {store.model(model_id).location(CARD)}. "
            "`flarepipe models` lists the models."
        )
    return card


def read_weights(store: Store, card: Card, name: str, parse: Callable[[bytes], T]) -> T:
    if (weights := store.model(card.id).read(name, parse)) is not None:
        return weights
    if card.id != bundled_card().id:
        raise StoreError(f"{store.model(card.id).location(name)} is missing.")
    return parse((_BUNDLED / name).read_bytes())


def check_weights(store: Store, card: Card) -> None:
    """Fail if the weights are missing or are no safetensors file. It does not import torch."""
    read_weights(store, card, WEIGHTS, safetensors.deserialize)


def register(store: Store, card: Card, weights: dict[str, bytes]) -> None:
    folder = store.model(card.id)
    for name, data in (weights | {"card.md": card.markdown().encode()}).items():
        folder.write_bytes(name, data)
    folder.write_json(CARD, card.model_dump(mode="json"))  # last: this is what registers it


def keep_in_store(store: Store, card: Card) -> None:
    """Copy the bundled model in once it is used, since an upgrade may replace it."""
    if stored_card(store, card.id) is None:
        register(store, card, {n: (_BUNDLED / n).read_bytes() for n in (WEIGHTS, TRIAL_WEIGHTS)})


def serving_id(store: Store, flux_scale: FluxScale) -> str:
    """The last model promoted on this scale, or else the bundled one, whatever its scale."""
    served = read_service(store).served.get(flux_scale)
    return served[-1] if served else bundled_card().id


def serving_card(store: Store, flux_scale: FluxScale) -> Card:
    served = read_service(store).served.get(flux_scale)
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
        served = service.served.setdefault(flux_scale, [])
        if decision.promoted and served[-1:] != [decision.model_id]:
            served.append(decision.model_id)
        _write(store, service, decision)
    return decision


def promote(store: Store, model_id: str, flux_scale: FluxScale) -> Decision:
    card = check_scale(read_card(store, model_id), flux_scale)
    if refusal := card.why_not_live():
        raise InputError(refusal)
    check_weights(store, card)
    keep_in_store(store, card)
    return record(store, _by_operator(model_id, "Promoted without the gate."), flux_scale)


def roll_back(store: Store, flux_scale: FluxScale) -> Decision:
    """Return to the model that served before the present one."""
    with store.lock("models"):
        service = read_service(store)
        served, bundled = service.served.get(flux_scale, []), bundled_card()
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
        decision = _by_operator(restored, f"Rolled back from {withdrawn}.")
        _write(store, service, decision)
    return decision


def _by_operator(model_id: str, reason: str) -> Decision:
    return Decision(
        time=times.now(), model_id=model_id, by="operator", promoted=True, reason=reason
    )


def _write(store: Store, service: Service, decision: Decision) -> None:
    service.decisions.append(decision)
    store.state("models").write_json(_SERVICE, service.model_dump(mode="json"))
