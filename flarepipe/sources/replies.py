"""Reading what the replies of all services have in common."""

import reprlib
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

from flarepipe import times
from flarepipe.errors import InputError


def header_time(text: str | None) -> datetime | None:
    """The time in a header such as Date; None if it is absent or unreadable."""
    try:
        return times.as_utc(parsedate_to_datetime(text or ""))
    except (ValueError, OverflowError, InputError):
        return None


def flat(row: dict[str, Any]) -> dict[str, Any]:
    """A JSON row with any list or object cut down to short text, however deeply it is nested."""
    return {
        key: reprlib.repr(value) if isinstance(value, list | dict) else value
        for key, value in row.items()
    }
