"""SWPC's daily event reports, from NCEI's archive."""

from datetime import UTC, datetime
from http import HTTPStatus
from urllib.error import HTTPError
from urllib.request import urlopen

from flarepipe.errors import InputError, SourceError
from flarepipe.flares.events import Report, parse_reports
from flarepipe.settings import Settings
from flarepipe.sources import retry

FIRST_REPORT = datetime(1996, 7, 31, tzinfo=UTC)


def fetch_report(settings: Settings, day: datetime) -> Report | None:
    """The report of a UTC day, or None where the archive has none."""
    name = f"{day:%Y%m%d}events.txt"

    def request() -> Report | None:
        try:
            with urlopen(f"{settings.ncei_url.rstrip('/')}/{day:%Y/%m}/{name}") as reply:
                report = parse_reports(reply.read().decode("latin-1"), name)[0]
        except HTTPError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise
            error.close()
            return None
        except InputError as error:
            raise SourceError(f"{name}: {error}") from None
        if report.day != day:
            raise SourceError(f"{name} holds the report of {report.day:%F}")
        return report

    return retry.call(settings, "NCEI", request)
