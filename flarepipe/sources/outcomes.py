"""When each service last answered, and when and how it last failed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter

from flarepipe import times
from flarepipe.errors import SourceError
from flarepipe.store import StateFile, Store


@dataclass
class ServiceHealth:
    last_success: datetime | None = None
    last_failure: datetime | None = None
    message: str | None = None  # of the last failure

    @property
    def failing(self) -> bool:
        if self.last_failure is None:
            return False
        return self.last_success is None or self.last_failure > self.last_success


OUTCOMES = StateFile("flares/health.json", TypeAdapter(dict[str, ServiceHealth]))


def record_outcome(store: Store, service: str, failure: str | None) -> None:
    """Note that a service has just answered or, given a message, failed."""
    with OUTCOMES.editing(store) as services:
        health = services.setdefault(service, ServiceHealth())
        if failure is None:
            health.last_success = times.now()
        else:
            health.last_failure, health.message = times.now(), failure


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
    with OUTCOMES.editing(store) as services:
        for name, health in services.items():
            both = health.last_success, health.last_failure
            success, failure = (time if time and time <= limit else None for time in both)
            services[name] = ServiceHealth(success, failure, health.message)
