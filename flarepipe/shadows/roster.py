"""Which models are shadows, and how each one's last run went."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from pydantic import BaseModel, TypeAdapter

from flarepipe import times
from flarepipe.errors import InputError
from flarepipe.model import registry
from flarepipe.settings import FluxScale
from flarepipe.store import Store


class Shadow(BaseModel):
    added: datetime
    #: The issue time of its last run, and why that failed; None if it did not.
    last_run: datetime | None = None
    failure: str | None = None


_NAME = "roster.json"
_ROSTER = TypeAdapter(dict[str, Shadow])


def read_roster(store: Store) -> dict[str, Shadow]:
    """The shadows by model id."""
    return store.state("shadows").read(_NAME, _ROSTER.validate_json) or {}


def add_shadow(store: Store, model_id: str, flux_scale: FluxScale) -> None:
    """A model that could not go into service is refused."""
    registry.ready_to_serve(store, model_id, flux_scale)
    with _editing(store) as roster:
        roster.setdefault(model_id, Shadow(added=times.now()))


def remove_shadow(store: Store, model_id: str) -> None:
    """Its forecasts and outcomes stay, and count again if it is added again."""
    if model_id not in (known := read_roster(store)):
        raise InputError(f"{model_id} is no shadow. Shadows: {', '.join(known) or 'none'}.")
    with _editing(store) as roster:
        roster.pop(model_id, None)


def note_run(store: Store, model_id: str, issue_time: datetime, failure: str | None) -> None:
    with _editing(store) as roster:
        if shadow := roster.get(model_id):
            shadow.last_run, shadow.failure = issue_time, failure


def failures(store: Store) -> list[str]:
    """A message for each shadow whose last run failed."""
    return [
        f"Shadow model {model_id} failed for {shadow.last_run:%F %H:%M} UTC: {shadow.failure} "
        f"The real forecast is not affected. `flarepipe models shadow remove {model_id}` stops it."
        for model_id, shadow in read_roster(store).items()
        if shadow.failure
    ]


@contextmanager
def _editing(store: Store) -> Iterator[dict[str, Shadow]]:
    with store.lock("shadows"):
        yield (roster := read_roster(store))
        store.state("shadows").write_bytes(_NAME, _ROSTER.dump_json(roster, indent=1))
