"""The issue times of a period in the past."""

import re
from datetime import datetime, timedelta

from flarepipe import times
from flarepipe.errors import InputError

MAX_ISSUES = 200_000


def past_issue_times(start: datetime, end: datetime, every: timedelta) -> list[datetime]:
    """From ``start`` to just before ``end``."""
    if start >= end:
        raise InputError("The end must be after the start; it is excluded.")
    if (count := -((start - end) // every)) > MAX_ISSUES:
        raise InputError(f"That is {count:,} forecasts, and the limit is {MAX_ISSUES:,}.")
    if start + every * (count - 1) > times.now():
        raise InputError("The period reaches into the future; end it by today.")
    return [start + every * index for index in range(count)]


def parse_step(text: str) -> timedelta:
    """The time between issues, from ``6h`` or ``1d``."""
    if not (match := re.fullmatch(r"([1-9]\d{0,3}) ?([hd])", str(text).strip().lower())):
        raise InputError(f"--every takes whole hours or days, as in 6h or 1d, not {text!r}.")
    return timedelta(hours=int(match[1]) * (24 if match[2] == "d" else 1))
