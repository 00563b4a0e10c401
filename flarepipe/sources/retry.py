"""Time-outs and back-off for every request to an outside service."""

import re
import socket
from collections.abc import Callable
from http import HTTPStatus
from http.client import HTTPException
from json import JSONDecodeError
from typing import TypeVar
from urllib.error import HTTPError

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from flarepipe.errors import SourceError
from flarepipe.redact import redact
from flarepipe.settings import Settings

T = TypeVar("T")

# What the clients raise for a dead connection, a cut-off body, HTML, or JSON of another shape.
_FAILURES = (OSError, HTTPException, ValueError, KeyError, TypeError, SourceError)
_LONGEST_WAIT_SECONDS = 60


def call(settings: Settings, service_name: str, function: Callable[[], T]) -> T:
    """Run a request until it succeeds or the attempts are used up.

    Check the reply inside ``function``, raising ValueError or SourceError, so that a broken one
    is asked for again. The last failure is the ``__cause__`` of the SourceError raised here.
    """
    # Neither drms nor sunpy takes a time-out; both obey this process-wide one.
    socket.setdefaulttimeout(settings.request_timeout_seconds)
    retrying = Retrying(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_attempt(settings.request_attempts),
        wait=wait_exponential(settings.backoff_seconds, max=_LONGEST_WAIT_SECONDS),
        reraise=True,
    )
    try:
        return retrying(function)
    except _FAILURES as error:
        attempts = retrying.statistics["attempt_number"]
        raise SourceError(
            f"{service_name} gave no usable reply in {attempts} "
            f"attempt{'s' * (attempts != 1)}: {_describe(error)}"
        ) from error


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, HTTPError):
        return error.code >= 500 or error.code in (
            HTTPStatus.REQUEST_TIMEOUT,
            HTTPStatus.TOO_MANY_REQUESTS,
        )
    return isinstance(error, _FAILURES)


def _describe(error: Exception) -> str:
    if isinstance(error, HTTPError):
        return f"HTTP {error.code}"
    if isinstance(error, JSONDecodeError) or isinstance(error.__cause__, JSONDecodeError):
        return "the body is not JSON"
    if isinstance(error, KeyError):
        return f"the reply lacks {error}"
    text = redact(str(getattr(error, "reason", None) or error)) or type(error).__name__
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text)[:200]
