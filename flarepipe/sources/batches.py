"""Asking a service for many days or months, one after the other."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar
from urllib.error import HTTPError, URLError

from flarepipe.console import progress
from flarepipe.errors import SourceError

T = TypeVar("T")
R = TypeVar("R")

#: So many absent files and not one present suggests a wrong address.
SUSPECT_ABSENCES = 14
_FAILURES_IN_A_ROW = 3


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
