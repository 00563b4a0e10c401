"""A model's two parts, which are fitted and judged apart and can come from different runs."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from flarepipe import times
from flarepipe.model import registry
from flarepipe.model.card import Card, SunPart, Thresholds
from flarepipe.model.disk import rates_over
from flarepipe.model.family import Arrays, Probabilities
from flarepipe.periods import DAYS, DISK_PERIODS
from flarepipe.store import Store
from flarepipe.version import VERSION

FILES = registry.TRIAL_WEIGHTS, registry.WEIGHTS
SUN_PREFIX = "disk.sun"
_SUN_FIELDS = {"whole_sun", "sun_features", "delays"}
_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Part:
    #: Its fields of the card.
    fields: dict[str, Any]
    #: Its trial and its final weights, by file name.
    weights: dict[str, Arrays]


def part_digest(inputs: Iterable[str | np.ndarray]) -> str:
    """Of flarepipe's code and all that a part follows from, so that one id means one part.

    It takes the inputs themselves, as the files' stamps also change with what no model reads.
    """
    found = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        found.update(path.read_bytes())
    for item in inputs:
        found.update(item.encode() if isinstance(item, str) else np.ascontiguousarray(item).data)
    return found.hexdigest()[:8]


def parts_of(store: Store, card: Card) -> tuple[Part, Part]:
    """The region part and the whole-Sun part of a registered model."""
    stored = {f: registry.read_weights(store, card, f, safetensors.numpy.load) for f in FILES}

    def part(is_sun: bool) -> Part:
        fields = {name: value for name, value in card if (name in _SUN_FIELDS) == is_sun}
        weights = {
            file: {key: a for key, a in arrays.items() if key.startswith(SUN_PREFIX) == is_sun}
            for file, arrays in stored.items()
        }
        return Part(fields, weights)

    return part(False), part(True)


def register_model(store: Store, regions: Part, sun: Part) -> Card:
    """The model of these two parts. It is stored unless it is there already."""
    record: SunPart = sun.fields["whole_sun"]
    end = max(regions.fields["regions_trained"][-1][1], record.trained[-1][1])
    both = hashlib.sha256(f"{regions.fields['regions_id']}{record.id}".encode()).hexdigest()
    model_id = f"{end:%Y%m%d}-{both[:8]}"
    if card := registry.stored_card(store, model_id):
        return card
    own = regions.fields["periods"]["region"]
    later = [day for day in DAYS if day.end_hours not in {period.end_hours for period in own}]
    periods = sorted(own + later, key=lambda period: period.end_hours)
    thresholds = {
        name: -np.expm1(-rates_over(periods, Probabilities(list(DISK_PERIODS), np.array([values]))))
        for name, values in record.thresholds
    }
    disk = Thresholds(**{name: values[0].round(6).tolist() for name, values in thresholds.items()})
    joined = {
        "id": model_id,
        "created": times.now(),
        "code_version": VERSION,
        "periods": {"region": own, "full_disk": periods},
        "thresholds": regions.fields["thresholds"] | {"full_disk": disk},
    }
    card = Card(**regions.fields | sun.fields | joined)
    weights = {f: safetensors.numpy.save(regions.weights[f] | sun.weights[f]) for f in FILES}
    registry.register(store, card, weights)
    return card
