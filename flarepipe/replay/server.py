"""The HTTP server that plays the four services, and the ways in which the real ones fail."""

import random
import re
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from email.utils import format_datetime
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal, Self
from urllib.parse import parse_qsl, unquote_plus, urlsplit

import polars as pl

from flarepipe import times
from flarepipe.replay import bulletins, hek, jsoc, noaa
from flarepipe.replay.sun import Sun
from flarepipe.settings import Settings, load_settings
from flarepipe.times import HOUR

Fault = Literal["unavailable", "html", "cut-off", "silence", "too-many", "nested"]
#: Those that are drawn at random. The others come only when scripted.
FAULT_KINDS: tuple[Fault, ...] = ("unavailable", "html", "cut-off", "silence")

_ROOTS = {
    "jsoc": "jsoc/cgi-bin/ajax/",
    "hek": "hek/her?",
    "ncei": "ncei/solar_event_reports/",
    "swpc": "swpc/",
}
_DATED = r"(\d{4})/(\d\d)/(\1\2\d\d)"
_REPORT_PATH = re.compile(rf"/ncei/solar_event_reports/{_DATED}events\.txt")
_BULLETIN_PATH = re.compile(rf"/ncei/reports_solar_geophysical_activity/{_DATED}RSGA\.txt")
_LONG_AFTER = datetime.max.replace(tzinfo=UTC)


class Faults:
    """Spoils the next requests as scripted, and after that a random share of them."""

    def __init__(self, *, rate: float = 0, script: Iterable[Fault | None] = (), seed: int = 0):
        self._rate = rate
        self._script = list(script)
        self._random = random.Random(seed)

    def draw(self) -> Fault | None:
        if self._script:
            return self._script.pop(0)
        return self._random.choice(FAULT_KINDS) if self._random.random() < self._rate else None


@dataclass
class Replay:
    """Serves a Sun on loopback inside a ``with`` block. Any field may be changed meanwhile."""

    sun: Sun
    #: Nothing observed later is served. None serves everything, long settled.
    now: datetime | None = None
    #: How long before `now` a record must have been observed. JSOC's is about 35 days.
    definitive_delay: timedelta = timedelta(0)
    nrt_delay: timedelta = HOUR
    #: How long after its end a flare enters the edited lists. The automatic one has it sooner.
    editing_delay: timedelta = timedelta(minutes=30)
    record_cap: int = 75_000
    hek_page_size: int = 1000
    #: Leave the region out of HEK's SWPC rows, as the real ones have since 2021.
    blank_hek_regions: bool = False
    #: Services that answer 503: any of "jsoc", "hek", "ncei" and "swpc".
    down: set[str] = field(default_factory=set)
    faults: Faults = field(default_factory=Faults)
    #: The Retry-After header of the fault "too-many", which answers 429.
    retry_after: str = "1"
    #: By service, how far its Date header is ahead of this process's `times.now()`.
    date_skew: dict[str, timedelta] = field(default_factory=dict)
    #: Each request so far, as its service and its decoded path.
    requests: list[tuple[str, str]] = field(default_factory=list)

    def __enter__(self) -> Self:
        self._server = _Server(self)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    @property
    def urls(self) -> dict[str, str]:
        """The four services, by the names of their settings."""
        host = f"http://127.0.0.1:{self._server.server_port}"
        return {f"{service}_url": f"{host}/{root}" for service, root in _ROOTS.items()}

    @property
    def environment(self) -> dict[str, str]:
        return {f"FLAREPIPE_{name.upper()}": url for name, url in self.urls.items()}

    def settings(self, **overrides: Any) -> Settings:
        return load_settings(**self.urls, **overrides)

    def answer(self, path: str, query: dict[str, str]) -> str | bytes | None:
        """The body for a request, or None where there is no such page."""
        if path == "/jsoc/cgi-bin/ajax/jsoc_info":
            definitive = self._published(self.sun.records, self.definitive_delay)
            nrt = self._published(self.sun.nrt, self.nrt_delay)
            return jsoc.answer(query, definitive, nrt, self.record_cap)
        flares = self.sun.flares
        if self.now:
            edited_until = self.now - self.editing_delay
            flares = flares.filter(pl.max_horizontal("start", "peak", "end") <= edited_until)
        if path == "/hek/her" and query:
            return hek.answer(
                query, flares, page_size=self.hek_page_size, blank_regions=self.blank_hek_regions
            )
        if report := _REPORT_PATH.fullmatch(path):
            day = date.fromisoformat(report[3])
            return noaa.event_report(self.sun, flares, day, self.now or _LONG_AFTER)
        if bulletin := _BULLETIN_PATH.fullmatch(path):
            day, now = date.fromisoformat(bulletin[3]), self.now or _LONG_AFTER
            return bulletins.bulletin_text(self.sun, day, now) if day < now.date() else None
        if path.startswith("/swpc/"):
            nrt, now = self._published(self.sun.nrt, self.nrt_delay), self.now or self.sun.end
            return noaa.swpc_product(path.removeprefix("/swpc/"), self.sun, flares, nrt, now)
        return None

    def _published(self, records: pl.DataFrame, delay: timedelta) -> pl.DataFrame:
        if self.now is None:
            return records
        return records.head(records["time"].search_sorted(self.now - delay, side="right"))


class _Server(ThreadingHTTPServer):
    def __init__(self, replay: Replay) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replay = replay


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError, TimeoutError):  # the client was killed or gave up
            super().handle()

    def do_GET(self) -> None:
        replay, url = self.server.replay, urlsplit(self.path)
        service = self._service()
        replay.requests.append((service, unquote_plus(self.path)))
        fault = "unavailable" if service in replay.down else replay.faults.draw()
        if fault == "unavailable":
            self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)
        elif fault == "too-many":
            self.send_response(HTTPStatus.TOO_MANY_REQUESTS)
            self.send_header("Retry-After", replay.retry_after)
            self.end_headers()
        elif fault == "nested":
            self._send(b"[" * 100_000 + b"]" * 100_000)
        elif fault == "html":
            self._send(b"<html><body><h1>Down for maintenance</h1></body></html>")
        elif fault == "silence":
            self.rfile.read()  # returns when the client hangs up
        elif (body := replay.answer(url.path, dict(parse_qsl(url.query)))) is None:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            self._send(body.encode() if isinstance(body, str) else body, fault == "cut-off")

    def date_time_string(self, timestamp: float | None = None) -> str:
        # Not `Replay.now`, which is in the past when the demo runs under the real clock.
        skew = self.server.replay.date_skew.get(self._service(), timedelta())
        return format_datetime(times.as_utc(times.now() + skew), usegmt=True)

    def _service(self) -> str:
        return urlsplit(getattr(self, "path", "")).path.strip("/").partition("/")[0]

    def _send(self, body: bytes, cut_off: bool = False) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut_off else body)

    def log_message(self, format: str, *args: Any) -> None:
        """`Replay.requests` is the log."""
