"""How long after its time each input is known. Live issues and hindcasts share these."""

from datetime import timedelta
from typing import Literal

from pydantic import BaseModel, ConfigDict

#: The delay of a SHARP record, and of a flare's region. The issue time less this is the cutoff.
GAP = timedelta(hours=2)
#: A patch whose newest record is older than this, at the issue time, is stale.
STALE_AFTER = timedelta(hours=6)


class Delays(BaseModel):
    """The delays that a model was fitted for, in minutes. Only the last differs between models."""

    model_config = ConfigDict(frozen=True)

    record_minutes: Literal[120] = 120
    flare_region_minutes: Literal[120] = 120
    #: From a bulletin's issue time, 22:00 UTC.
    bulletin_minutes: Literal[0] = 0
    #: From a flare's peak until it counts for the whole Sun.
    flare_minutes: int = 15


DELAYS = Delays()
