"""When each service last answered, and when and how it last failed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import TypeAdapter

from flarepipe import times
from flarepipe.errors import SourceError
from flarepipe.store import Store

_NAME = "health.json"


@dataclass(frozen=True)
class ServiceHealth:
    last_success: datetime | None = None
    last_failure: datetime | None = None
    message: str | None = None  # of the last failure

    @property
    def failing(self) -> bool:
        if self.last_failure is None:
            return False
        return self.last_success is None or self.last_failure > self.last_success


_FILE = TypeAdapter(dict[str, ServiceHealth])


def read_health(store: Store) -> dict[str, ServiceHealth]:
    return store.state("flares").read_rebuildable(_NAME, _FILE.validate_json) or {}


def record_outcome(store: Store, service: str, failure: str | None) -> None:
    """Note that a service has just answered or, given a message, failed."""
    with _editing(store) as services:
        health = services.get(service, ServiceHealth())
        if failure is None:
            services[service] = replace(health, last_success=times.now())
        else:
            services[service] = replace(health, last_failure=times.now(), message=failure)


@contextmanager
def recording_outcome(store: Store, service: str, prefix: str = "") -> Iterator[None]:
    """Note the block's success, or its SourceError after ``prefix``. The error passes on."""
    try:
        yield
    except SourceError as error:
        record_outcome(store, service, f"{prefix}{error}")
        raise
    record_outcome(store, service, None)


def forget_outcomes_after(store: Store, limit: datetime) -> None:
    """Drop later times: a failure that is dated ahead would outrank every success until then."""
    with _editing(store) as services:
        for name, health in services.items():
            both = health.last_success, health.last_failure
            success, failure = (time if time and time <= limit else None for time in both)
            services[name] = ServiceHealth(success, failure, health.message)


@contextmanager
def _editing(store: Store) -> Iterator[dict[str, ServiceHealth]]:
    with store.lock("flare-health"):
        yield (services := read_health(store))
        store.state("flares").write_bytes(_NAME, _FILE.dump_json(services, indent=1))
