"""SWPC's JSON products, each of which holds the last 30 days."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.request import urlopen

from flarepipe import times
from flarepipe.errors import SourceError
from flarepipe.settings import Settings
from flarepipe.sources import retry
from flarepipe.sources.replies import flat, header_time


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
