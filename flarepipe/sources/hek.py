"""Flare rows from the Heliophysics Events Knowledgebase, through sunpy's client."""

from datetime import datetime
from typing import Any

from astropy.utils import iers
from sunpy.net import attr, attrs
from sunpy.net.hek import HEKClient
from sunpy.net.hek import attrs as hek_attrs

from flarepipe.errors import SourceError
from flarepipe.settings import Settings
from flarepipe.sources import retry
from flarepipe.sources.retry import flat

_MAX_PAGES = 100

# Otherwise astropy may download a leap-second table when sunpy builds the query.
iers.conf.auto_download = False


class _RawClient(HEKClient):
    """sunpy's query building and paging, without its conversion of the rows.

    That conversion takes 12 s per 1,000 rows, and one bad coordinate fails the whole search.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self._pages = 0

    @property
    def url(self) -> str:
        # sunpy reads this once per page, and would follow `overmax` for ever.
        self._pages += 1
        if self._pages > _MAX_PAGES:
            raise SourceError(f"the reply goes on for over {_MAX_PAGES} pages")
        return self._url

    def rows(self, *conditions: Any) -> list[dict[str, Any]]:
        (query,) = hek_attrs.walker.create(attr.and_(*conditions), {})
        table = self._download(self.default | query)
        columns = [table[name].tolist() for name in table.colnames]
        return [dict(zip(table.colnames, row, strict=True)) for row in zip(*columns, strict=True)]


def search_flares(
    settings: Settings, method: str, start: datetime, end: datetime
) -> list[dict[str, Any]]:
    """The raw rows of one recognition method, such as ``SWPC``, that overlap a period."""
    period = attrs.Time(start.replace(tzinfo=None), end.replace(tzinfo=None))
    conditions = period, hek_attrs.FL, hek_attrs.FRM.Name == method
    rows = retry.call(settings, "HEK", lambda: _RawClient(settings.hek_url).rows(*conditions))
    return [flat(row) for row in rows if row.get("frm_name", method) == method]
