"""Keeping credentials out of messages."""

import re

_USER_INFO = re.compile(r"(?<=://)[^\s/]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?\S+")
# http.client reports the password of `user:password@host` as a bad port.
_PORT = re.compile(r"(?<=nonnumeric port: ).*")


def redact(text: str) -> str:
    """The text without the user, password and query of any URL in it."""
    return _PORT.sub("…", _QUERY.sub(r"\1", _USER_INFO.sub("", text)))
