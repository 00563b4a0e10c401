"""SWPC's live products, which hold up to the last few weeks."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar
from urllib.request import urlopen

from flarepipe import times
from flarepipe.errors import InputError, SourceError
from flarepipe.settings import Settings
from flarepipe.sources import retry
from flarepipe.sources.replies import flat, header_time

T = TypeVar("T")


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
    """``parse(text)`` of a product such as ``sgarf.txt``. InputError marks a broken reply."""

    def request() -> T:
        with urlopen(f"{settings.swpc_url.rstrip('/')}/text/{name}") as reply:
            text = reply.read().decode("latin-1")
        try:
            return parse(text)
        except InputError as error:
            raise SourceError(f"{name}: {error}") from None

    return retry.call(settings, "SWPC", request)
