"""Keeping the replies that the clients receive. drms, sunpy and ours all go through urllib."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.request import BaseHandler, Request, build_opener, install_opener
from urllib.response import addinfourl

from flarepipe.errors import InputError, redact
from flarepipe.sources.clock import clock_lead


@dataclass(frozen=True)
class Reply:
    #: The address, the status and the headers, without anything that may be a credential.
    head: str
    body: bytes
    seconds: float
    clock_lead: timedelta | None


@contextmanager
def recording() -> Iterator[list[Reply]]:
    """The replies, errors too, that this process receives inside the block."""
    recorder = _Recorder()
    install_opener(build_opener(recorder))
    try:
        yield recorder.replies
    finally:
        install_opener(None)


def save_replies(folder: Path, name: str, replies: Sequence[Reply]) -> None:
    """Write ``<name>-<number>.body``, byte for byte, and ``.head`` for each reply."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number, reply in enumerate(replies, 1):
            stem = f"{name.lower().replace(' ', '-')}-{number}"
            (folder / f"{stem}.head").write_text(reply.head, encoding="utf-8")
            (folder / f"{stem}.body").write_bytes(reply.body)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}") from None


class _Recorder(BaseHandler):
    def __init__(self) -> None:
        self.replies: list[Reply] = []

    def http_request(self, request: Request) -> Request:
        self._sent = time.perf_counter()
        return request

    def http_response(self, request: Request, response: Any) -> Any:
        with response:
            lead, body = clock_lead(response.headers), response.read()
        headers = (f"{k}: {v}" for k, v in response.headers.items() if "cookie" not in k.lower())
        head = redact("\n".join([request.full_url, f"HTTP {response.status}", *headers, ""]))
        self.replies.append(Reply(head, body, time.perf_counter() - self._sent, lead))
        copy: Any = addinfourl(BytesIO(body), response.headers, request.full_url, response.status)
        copy.msg = response.reason
        return copy

    https_request, https_response = http_request, http_response
