"""When a service last confirmed the clock, and whether a repair is unfinished."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter

from flarepipe.store import Store

_NAME = "log.json"


@dataclass(frozen=True)
class ClockLog:
    confirmed_at: datetime | None = None
    #: Set during a repair: what the store dates later than this is not trusted.
    repair_from: datetime | None = None


_FILE = TypeAdapter(ClockLog)


def read_log(store: Store) -> ClockLog:
    return store.state("clock").read_rebuildable(_NAME, _FILE.validate_json) or ClockLog()


def write_log(store: Store, log: ClockLog) -> None:
    store.state("clock").write_bytes(_NAME, _FILE.dump_json(log, indent=1))
