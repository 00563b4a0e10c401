"""Comparing this machine's clock with the Date headers of the services."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from email.message import Message
from functools import partial
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import urlopen

from flarepipe import times
from flarepipe.errors import FlarepipeError
from flarepipe.settings import Settings
from flarepipe.sources.retry import header_time

#: Less than any mistaken time zone, and well inside the gap that a forecast leaves after its data.
TOLERANCE = timedelta(minutes=20)
#: Two machines that share a store may each be off by the tolerance.
SLACK = 2 * TOLERANCE
_LONGEST_WAIT_SECONDS = 5


class ClockError(FlarepipeError):
    """This machine's clock is far off."""


def confirm_clock(settings: Settings) -> bool:
    """Whether a service agrees with our clock. False if none tells the time.

    Raises ClockError if some tell the time and none agrees. It takes one request, unless SWPC
    does not agree: then the other three are asked at once.
    """
    ask = partial(_ask, min(settings.request_timeout_seconds, _LONGEST_WAIT_SECONDS))
    leads = {"SWPC": ask(settings.swpc_url)}
    if not _agrees(leads["SWPC"]):
        others = {"JSOC": settings.jsoc_url, "HEK": settings.hek_url, "NCEI": settings.ncei_url}
        with ThreadPoolExecutor(len(others)) as pool:
            leads |= zip(others, pool.map(ask, others.values()), strict=True)
    return judge_clock(leads)


def judge_clock(leads: dict[str, timedelta | None]) -> bool:
    """As ``confirm_clock``, given by how much our clock leads each service's."""
    if any(map(_agrees, leads.values())):
        return True
    told = [f"{_describe(lead)} {name}'s" for name, lead in leads.items() if lead is not None]
    if not told:
        return False
    raise ClockError(
        f"This machine's clock is wrong: it says {times.now():%F %H:%M} UTC, which is "
        f"{', '.join(told)}. Set the clock; until then nothing is fetched or issued."
    )


def clock_lead(headers: Message) -> timedelta | None:
    """How far our clock is ahead of a reply that has just arrived. None if it tells no time."""
    if (date := header_time(headers["Date"])) is None:
        return None
    lead, age = times.now() - date, (headers["Age"] or "").strip()
    # A cache may keep the Date of the original reply, and then says how long it has held it.
    held = timedelta(seconds=int(age) if age.isdecimal() and len(age) < 10 else 0)
    return lead if lead < timedelta() else max(lead - held, timedelta())


def _ask(timeout_seconds: float, url: str) -> timedelta | None:
    """Our clock's lead over a service's, from the headers of any reply, even an error page."""
    try:
        with urlopen(url, timeout=timeout_seconds) as reply:
            return clock_lead(reply.headers)
    except HTTPError as error:
        with error:
            return clock_lead(error.headers)
    except (OSError, HTTPException, ValueError):
        return None


def _agrees(lead: timedelta | None) -> bool:
    return lead is not None and abs(lead) <= TOLERANCE


def _describe(lead: timedelta) -> str:
    return f"{times.duration(abs(lead))} {'ahead of' if lead > timedelta() else 'behind'}"
