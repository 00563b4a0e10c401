"""Failures that a user can act on, and keeping credentials out of their messages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_USER_INFO = re.compile(r"(?<=://)[^\s/]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?\S+")
# http.client reports the password of `user:password@host` as a bad port.
_PORT = re.compile(r"(?<=nonnumeric port: ).*")


class FlarepipeError(Exception):
    """The message names the cause and any remedy. Commands print it without a traceback."""


class InputError(FlarepipeError):
    """A file, option or setting is wrong or ambiguous."""


class SourceError(FlarepipeError):
    """An outside service is unreachable, or its reply cannot be trusted."""


class StoreError(FlarepipeError):
    """The store cannot be read or written."""


class DamagedFileError(StoreError):
    """A file of the store is there, but is not what was written."""


class NotEnoughDataError(FlarepipeError):
    """The store does not yet hold what a stage needs."""


def redact(text: str) -> str:
    """The text without the user, password and query of any URL in it."""
    return _PORT.sub("…", _QUERY.sub(r"\1", _USER_INFO.sub("", text)))


@contextmanager
def noting_failure(messages: list[str], kind: type[Exception] = FlarepipeError) -> Iterator[None]:
    """Go on after the block although it fails so, and add why to the messages, once."""
    try:
        yield
    except kind as error:
        if str(error) not in messages:
            messages.append(str(error))


@contextmanager
def writing_to(path: object) -> Iterator[None]:
    """Report a failure to write to a place that the user has named."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror or error}") from None
