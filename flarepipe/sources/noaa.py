"""SWPC's live products, which hold up to a few weeks, and NCEI's archive of its daily ones."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import urljoin
from urllib.request import urlopen

from flarepipe import times
from flarepipe.errors import InputError, SourceError
from flarepipe.settings import Settings
from flarepipe.sources import retry
from flarepipe.sources.retry import flat, header_time

T = TypeVar("T")

FIRST_REPORT = datetime(1996, 7, 31, tzinfo=UTC)


@dataclass(frozen=True)
class Product:
    rows: list[dict[str, Any]]
    #: When it was fetched or, if the server says that is earlier, when SWPC last wrote it.
    as_of: datetime


def fetch_product(settings: Settings, name: str, key: str) -> Product:
    """A product such as ``edited_events``, whose rows are known by having this key."""

    def request() -> Product:
        as_of = times.now()
        with urlopen(f"{settings.swpc_url.rstrip('/')}/json/{name}.json") as reply:
            body = json.load(reply)
            as_of = min(as_of, header_time(reply.headers["Last-Modified"]) or as_of)
        if not isinstance(body, list):
            raise SourceError(f"{name}.json is not a list")
        rows = [flat(row) for row in body if isinstance(row, dict) and key in row]
        if body and not rows:
            raise SourceError(f"the rows of {name}.json lack {key!r}")
        return Product(rows, as_of)

    return retry.call(settings, "SWPC", request)


def fetch_text(settings: Settings, name: str, parse: Callable[[str], T]) -> T:
    """``parse(text)`` of one of SWPC's products such as ``sgarf.txt``."""
    url = f"{settings.swpc_url.rstrip('/')}/text/{name}"
    return retry.call(settings, "SWPC", partial(_parsed, url, parse))


def fetch_archived(
    settings: Settings, day: datetime, ending: str, parse: Callable[[str], T]
) -> T | None:
    """The same for a UTC day's ``events.txt`` or ``RSGA.txt``. None where NCEI has none."""
    folder = settings.ncei_url.rstrip("/")
    if ending == "RSGA.txt":  # their folder lies beside that of the event reports
        folder = urljoin(folder, "reports_solar_geophysical_activity")

    def request() -> T | None:
        try:
            return _parsed(f"{folder}/{day:%Y/%m/%Y%m%d}{ending}", parse)
        except HTTPError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise
            error.close()
            return None

    return retry.call(settings, "NCEI", request)


def _parsed(url: str, parse: Callable[[str], T]) -> T:
    """A text that ``parse`` rejects with InputError is a broken reply, and is asked for again."""
    with urlopen(url) as reply:
        text = reply.read().decode("latin-1")
    try:
        return parse(text)
    except InputError as error:
        raise SourceError(f"{url.rpartition('/')[2]}: {error}") from None
