"""When a service last confirmed the clock, and whether a repair is unfinished."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter

from flarepipe.store import StateFile


@dataclass(frozen=True)
class ClockLog:
    confirmed_at: datetime | None = None
    #: Set during a repair: what the store dates later than this is not trusted.
    repair_from: datetime | None = None


CLOCK_LOG = StateFile("clock/log.json", TypeAdapter(ClockLog))
