"""Which models are shadows, and how each one's last run went."""

from datetime import datetime

from pydantic import BaseModel, TypeAdapter

from flarepipe import times
from flarepipe.errors import InputError
from flarepipe.model import registry
from flarepipe.settings import FluxScale
from flarepipe.store import StateFile, Store


class Shadow(BaseModel):
    added: datetime
    #: The issue time of its last run, and why that failed; None if it did not.
    last_run: datetime | None = None
    failure: str | None = None


#: The shadows by model id.
ROSTER = StateFile("shadows/roster.json", TypeAdapter(dict[str, Shadow]), rebuildable=False)


def add_shadow(store: Store, model_id: str, flux_scale: FluxScale) -> None:
    """A model that could not go into service is refused."""
    registry.ready_to_serve(store, model_id, flux_scale)
    with ROSTER.editing(store) as roster:
        roster.setdefault(model_id, Shadow(added=times.now()))


def remove_shadow(store: Store, model_id: str) -> None:
    """Its forecasts and outcomes stay, and count again if it is added again."""
    if model_id not in (known := ROSTER.read(store)):
        raise InputError(f"{model_id} is no shadow. Shadows: {', '.join(known) or 'none'}.")
    with ROSTER.editing(store) as roster:
        roster.pop(model_id, None)


def note_run(store: Store, model_id: str, issue_time: datetime, failure: str | None) -> None:
    with ROSTER.editing(store) as roster:
        if shadow := roster.get(model_id):
            shadow.last_run, shadow.failure = issue_time, failure


def failures(store: Store) -> list[str]:
    """A message for each shadow whose last run failed."""
    return [
        f"Shadow model {model_id} failed for {shadow.last_run:%F %H:%M} UTC: {shadow.failure} "
        f"The real forecast is not affected. `flarepipe models shadow remove {model_id}` stops it."
        for model_id, shadow in ROSTER.read(store).items()
        if shadow.failure
    ]
