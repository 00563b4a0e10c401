"""Whether the outside services still answer as this program expects. It uses no store."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.request import BaseHandler, Request, build_opener, install_opener
from urllib.response import addinfourl

from flarepipe import times
from flarepipe.check.probes import PROBES, Finding
from flarepipe.errors import SourceError, redact, writing_to
from flarepipe.settings import Settings
from flarepipe.sources.clock import ClockError, clock_lead, judge_clock

_LONGEST_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Reply:
    #: The address, the status and the headers, without anything that may be a credential.
    head: str
    body: bytes
    seconds: float
    clock_lead: timedelta | None


@contextmanager
def recording() -> Iterator[list[Reply]]:
    """The replies, errors too, that arrive in the block. drms, sunpy and we all use urllib."""
    recorder = _Recorder()
    install_opener(build_opener(recorder))
    try:
        yield recorder.replies
    finally:
        install_opener(None)


def save_replies(folder: Path, name: str, replies: Sequence[Reply]) -> None:
    """Write ``<name>-<number>.body``, byte for byte, and ``.head`` for each reply."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for number, reply in enumerate(replies, 1):
            stem = f"{name.lower().replace(' ', '-')}-{number}"
            (folder / f"{stem}.head").write_text(reply.head, encoding="utf-8")
            (folder / f"{stem}.body").write_bytes(reply.body)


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


@dataclass(frozen=True)
class Result:
    name: str
    finding: Finding
    seconds: float
    replies: list[Reply]

    def __str__(self) -> str:
        newest, mismatches = self.finding.newest, self.finding.mismatches
        facts = [f"{self.seconds:.2f} s"]
        if newest:
            facts.append(
                f"newest {newest:%F %H:%M} UTC, {times.duration(times.now() - newest)} old"
            )
        elif not mismatches:
            facts.append("no data, so no field was checked")
        verdict = "MISMATCH" if mismatches else "ok"
        return f"{self.name:<18}{verdict:<10}{'; '.join(facts + mismatches)}"


def check_services(settings: Settings) -> Iterator[Result]:
    """Run each probe, with one attempt at each request."""
    import flarepipe.sources.hek  # noqa: F401  (takes seconds, which are not HEK's latency)

    wait = min(settings.request_timeout_seconds, _LONGEST_WAIT_SECONDS)
    settings = settings.model_copy(update={"request_attempts": 1, "request_timeout_seconds": wait})
    seen: list[datetime] = []
    for name, probe in PROBES.items():
        started = time.perf_counter()
        with recording() as replies:
            try:
                finding = probe(settings, seen)
            except SourceError as error:
                finding = Finding(None, [str(error)])
        seen += [finding.newest] if finding.newest else []
        seconds = sum(reply.seconds for reply in replies) or time.perf_counter() - started
        yield Result(name, finding, seconds, replies)


def clock_verdict(results: list[Result]) -> tuple[bool, str]:
    """Whether a run would go ahead under this clock, and the line that says so."""
    leads = {r.name.split()[0]: reply.clock_lead for r in results for reply in r.replies}
    try:
        confirmed = judge_clock(leads)
    except ClockError as error:
        return False, f"{'Clock':<18}{'MISMATCH':<10}{error}"
    return True, f"{'Clock':<18}{'ok' if confirmed else 'unknown: no service told the time'}"
