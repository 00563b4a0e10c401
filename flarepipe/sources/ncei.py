"""SWPC's daily event reports and bulletins, from NCEI's archive."""

from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus
from typing import TypeVar
from urllib.error import HTTPError
from urllib.parse import urljoin
from urllib.request import urlopen

from flarepipe.errors import InputError, SourceError
from flarepipe.settings import Settings
from flarepipe.sources import retry

T = TypeVar("T")

FIRST_REPORT = datetime(1996, 7, 31, tzinfo=UTC)


def fetch_report(settings: Settings, day: datetime, parse: Callable[[str, str], T]) -> T | None:
    """``parse(text, file_name)`` of a UTC day's report, or None where the archive has none.

    A report for which ``parse`` raises InputError or SourceError is asked for again.
    """
    return _fetch(settings, settings.ncei_url, day, "events.txt", parse)


def fetch_bulletin(settings: Settings, day: datetime, parse: Callable[[str, str], T]) -> T | None:
    """The same for a day's RSGA bulletin. Their folder lies beside that of the reports."""
    folder = urljoin(settings.ncei_url.rstrip("/"), "reports_solar_geophysical_activity")
    return _fetch(settings, folder, day, "RSGA.txt", parse)


def _fetch(
    settings: Settings, folder: str, day: datetime, ending: str, parse: Callable[[str, str], T]
) -> T | None:
    name = f"{day:%Y%m%d}{ending}"

    def request() -> T | None:
        try:
            with urlopen(f"{folder.rstrip('/')}/{day:%Y/%m}/{name}") as reply:
                return parse(reply.read().decode("latin-1"), name)
        except HTTPError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise
            error.close()
            return None
        except InputError as error:
            raise SourceError(f"{name}: {error}") from None

    return retry.call(settings, "NCEI", request)
