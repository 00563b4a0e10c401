"""When each service last answered, and when and how it last failed."""

from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import TypeAdapter

from flarepipe import times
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
    with store.lock("flare-health"):
        services = read_health(store)
        health = services.get(service, ServiceHealth())
        if failure is None:
            services[service] = replace(health, last_success=times.now())
        else:
            services[service] = replace(health, last_failure=times.now(), message=failure)
        store.state("flares").write_bytes(_NAME, _FILE.dump_json(services, indent=1))
