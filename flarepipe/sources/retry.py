"""Asking an outside service: time-outs, back-off, and when to give up on it."""

import re
import reprlib
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPException
from json import JSONDecodeError
from typing import Any, TypeVar
from urllib.error import HTTPError, URLError

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
)

from flarepipe import times
from flarepipe.console import progress
from flarepipe.errors import InputError, SourceError, redact
from flarepipe.settings import Settings

T = TypeVar("T")
#: The objects of a JSON reply.
JsonRows = Sequence[Mapping[str, Any]]

# What the clients raise for a dead connection, a cut-off body, HTML, or JSON of another shape.
_WRONG_SHAPE = ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError
_FAILURES = OSError, HTTPException, SourceError, *_WRONG_SHAPE
_LONGEST_WAIT_SECONDS = 60
# A service that asks for a longer wait is given up on, so that it cannot hold up a forecast.
_LONGEST_ASKED_WAIT_SECONDS = 120
_LONGEST_REST_SECONDS = 3600
# Until when, on the monotonic clock, a service that was given up on has asked to be left alone.
_resting_until: dict[tuple[str, Settings], float] = {}
R = TypeVar("R")

#: So many absent files and not one present suggests a wrong address.
SUSPECT_ABSENCES = 14
_FAILURES_IN_A_ROW = 3


def call(settings: Settings, service_name: str, function: Callable[[], T]) -> T:
    """Run a request until it succeeds or the attempts are used up.

    Check the reply inside ``function``, raising ValueError or SourceError, so that a broken one
    is asked for again. The last failure is the ``__cause__`` of the SourceError raised here.
    """
    if (rest := _resting_until.get((service_name, settings), 0) - time.monotonic()) > 0:
        raise SourceError(f"{service_name} asked for no requests for another {rest:.0f} s")
    backoff = wait_exponential(settings.backoff_seconds, max=_LONGEST_WAIT_SECONDS)

    def wait_seconds(state: RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        return max(backoff(state), _asked_wait_seconds(error))

    # Neither drms nor sunpy takes a time-out; both obey this process-wide one.
    socket.setdefaulttimeout(settings.request_timeout_seconds)
    retrying = Retrying(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_attempt(settings.request_attempts),
        wait=wait_seconds,
        reraise=True,
    )
    try:
        return retrying(function)
    except _FAILURES as error:
        if rest := min(_asked_wait_seconds(error), _LONGEST_REST_SECONDS):
            _resting_until[service_name, settings] = time.monotonic() + rest
        attempts = retrying.statistics["attempt_number"]
        raise SourceError(
            f"{service_name} gave no usable reply in {attempts} "
            f"attempt{'s' * (attempts != 1)}: {_describe(error)}"
        ) from error


def _asked_wait_seconds(error: BaseException | None) -> float:
    """What Retry-After asks for, which is a number of seconds or a date."""
    if not isinstance(error, HTTPError) or not error.headers:
        return 0
    text = error.headers.get("Retry-After", "").strip()
    if until := header_time(text):
        return max(0, (until - (header_time(error.headers["Date"]) or times.now())).total_seconds())
    return float(text) if text.isdecimal() else 0


def _may_pass(error: BaseException) -> bool:
    if _asked_wait_seconds(error) > _LONGEST_ASKED_WAIT_SECONDS:
        return False
    if isinstance(error, HTTPError):
        passing = HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS
        return error.code >= 500 or error.code in passing
    return isinstance(error, _FAILURES)


def _describe(error: Exception) -> str:
    if isinstance(error, HTTPError):
        wait = _asked_wait_seconds(error)
        return f"HTTP {error.code}" + f", and it asks for a wait of {wait:.0f} s" * (wait > 0)
    if isinstance(error, RecursionError) or isinstance(error.__cause__, RecursionError):
        return "the JSON is nested too deeply"
    if isinstance(error, JSONDecodeError) or isinstance(error.__cause__, JSONDecodeError):
        return "the body is not JSON"
    if isinstance(error, KeyError):
        return f"the reply lacks {error}"
    text = redact(str(getattr(error, "reason", None) or error)) or type(error).__name__
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text)[:200]


def ask_each(
    items: Sequence[T], ask: Callable[[T], R], description: str, failures: list[SourceError]
) -> Iterator[tuple[T, R]]:
    """Ask for the newest first. Skip a broken reply, but give up on a service that is down."""
    in_a_row = 0
    for item in progress(items[::-1], description):
        try:
            answer = ask(item)
        except SourceError as error:
            failures.append(error)
            in_a_row += 1
            cause = error.__cause__
            silent = isinstance(cause, URLError | TimeoutError) and not isinstance(cause, HTTPError)
            if silent or in_a_row == _FAILURES_IN_A_ROW:
                return
        else:
            in_a_row = 0
            yield item, answer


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
