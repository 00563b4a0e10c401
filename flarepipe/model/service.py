"""The record of which models have served, and of every decision on them.

It cannot be worked out from other files, so it is kept twice.
"""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from flarepipe import times
from flarepipe.model.card import target_name
from flarepipe.settings import FluxScale
from flarepipe.store import Folder, Store


class Gain(BaseModel):
    """The rival's Brier score minus the new model's, on the same rows: above 0 favours the new."""

    rival: str
    scope: str = "region"
    #: None where the horizons were pooled.
    horizon_hours: int | None = None
    flare_class: str
    rows: int
    #: For the full disk, the blocks of days that had a flare.
    flaring_regions: int
    gain: float
    low: float
    high: float

    @property
    def subject(self) -> str:
        return target_name(self.scope, self.horizon_hours, self.flare_class)


class Decision(BaseModel):
    time: datetime = Field(default_factory=lambda: times.now())
    model_id: str
    by: Literal["gate", "operator"]
    promoted: bool
    reason: str
    comparisons: list[Gain] = []


class ServiceLog(BaseModel):
    #: Per flux scale, the models that have served, oldest first; the last is in service.
    served: dict[FluxScale, list[str]]
    decisions: list[Decision]
    #: The flux scales on which the record was lost, and no model has been promoted since.
    lost: list[FluxScale] = []


def places(store: Store) -> list[tuple[Folder, str]]:
    """The folder and name of the record, and of its copy."""
    return [(store.state("models"), "service.json"), (store.models, "service-copy.json")]


def read_copies(store: Store) -> list[ServiceLog | None]:
    """What each place holds; None where that is missing or damaged."""
    parse = ServiceLog.model_validate_json
    return [folder.read_rebuildable(name, parse) for folder, name in places(store)]


def write_copies(store: Store, service: ServiceLog) -> None:
    for folder, name in reversed(places(store)):  # the record last: it is what takes effect
        folder.write_json(name, service)
