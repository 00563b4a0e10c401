"""The words that say what a forecast lacked."""

from enum import StrEnum


class Status(StrEnum):
    """A row's status is ``ok``, or one or two of the others joined by ``+``."""

    OK = "ok"
    LIMB = "beyond_70_degrees"
    TOO_FEW_RECORDS = "too_few_records"
    MISSING_PARAMETERS = "missing_parameters"
    REJECTED = "rejected_values"
    STALE = "stale"
    NO_SHARP_DATA = "no_sharp_data"
    NO_REGIONS = "no_regions"
    NO_FLARE_HISTORY = "no_flare_history"
    SHORT_FLARE_HISTORY = "short_flare_history"


WITHOUT_HISTORY = {Status.NO_FLARE_HISTORY, Status.SHORT_FLARE_HISTORY}


def is_fallback(status: str) -> bool:
    """For a whole status or one of its words. A Sun without regions lacks nothing."""
    return status not in (Status.OK, Status.NO_REGIONS)
