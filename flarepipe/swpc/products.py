"""Reading the products in which SWPC gives its forecasts and the radio flux, as bulletin rows."""

import re
from datetime import UTC, datetime
from typing import Any

import polars as pl

from flarepipe.errors import InputError
from flarepipe.flares.replies import read_reply
from flarepipe.frames import conform
from flarepipe.sources.retry import JsonRows
from flarepipe.swpc.bulletins import ISSUE_TIME, SCHEMA
from flarepipe.swpc.screen import FORECAST_DAYS
from flarepipe.times import DAY

PROBABILITY_FIELDS = {f"p_{c}_day{n}": f"{c}_class_{n}_day" for c in "cmx" for n in FORECAST_DAYS}
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_DAY_AND_MONTH = rf"(\d\d?) +({'|'.join(_MONTHS)})"
_HEADING = re.compile(r"SDF +NUMBER +", re.I)
_DATE = re.compile(rf"(\d{{1,3}}) +ISSUED +AT +\d+Z +ON +{_DAY_AND_MONTH} +(\d{{4}}|\d\d)\b")
_FIRST_DAY = re.compile(rf"EVENT +PROBABILITIES +{_DAY_AND_MONTH}")
_FLUX = re.compile(rf"10\.7 +CM +FLUX\s+OBSERVED +{_DAY_AND_MONTH} +(\d{{1,5}})\b")
_PERCENT = r"(\d{1,3}) */ *(\d{1,3}) */ *(\d{1,3})\b"


def is_rsga(text: str) -> bool:
    return bool(_HEADING.search(text))


def parse_rsga(text: str) -> list[dict[str, Any]]:
    """A row for each Report of Solar and Geophysical Activity in the text, in order.

    Raises InputError if one lacks its date or its probabilities, as one that is cut short does.
    """
    bulletins = _HEADING.split(text.upper())[1:]
    if not bulletins:
        raise InputError("it has no line 'SDF Number', so it is no RSGA bulletin.")
    return [_parse_bulletin(bulletin) for bulletin in bulletins]


def parse_probabilities(reply: JsonRows) -> pl.DataFrame:
    """The rows of ``solar_probabilities.json``, whose ``date`` is the day of issue."""
    rows = _read(reply, "date", PROBABILITY_FIELDS)
    return rows.with_columns((pl.col(list(PROBABILITY_FIELDS)) / 100).round(6))


def parse_radio_flux(reply: JsonRows) -> pl.DataFrame:
    """The rows of ``f107_cm_flux.json``. A bulletin gives the reading of Penticton's noon."""
    noon = [row for row in reply if row.get("reporting_schedule") == "Noon"]
    return _read(noon, "time_tag", {"radio_flux": "flux"})


def _read(reply: JsonRows, time_key: str, fields: dict[str, str]) -> pl.DataFrame:
    rows = read_reply(reply, {"issued": time_key, **fields}, "issued").drop_nulls("issued")
    values = pl.col(list(fields)).cast(pl.Float64, strict=False).fill_nan(None)
    return conform(rows.select(pl.col("issued").dt.truncate("1d") + ISSUE_TIME, values), SCHEMA)


def _parse_bulletin(text: str) -> dict[str, Any]:
    day = _issue_day(text)
    flux = _FLUX.search(text)
    row = {"issued": day + ISSUE_TIME, "radio_flux": float(flux[3]) if flux else None}
    for letter in "mx":
        percent = re.search(rf"^[ \t]*CLASS +{letter.upper()} +{_PERCENT}", text, re.M)
        if not percent:
            raise InputError(f"the bulletin of {day:%F} has no line 'Class {letter.upper()}'.")
        row |= {f"p_{letter}_day{n}": int(percent[n]) / 100 for n in FORECAST_DAYS}
    return row


def _issue_day(text: str) -> datetime:
    """The date on the SDF line, or the day before if the bulletin went out after midnight.

    A late one shows itself twice: its number, which counts the days of the year, is that of the
    day before, and its forecast begins on its own date. Either alone is a typing error.
    """
    unreadable = InputError(f"its SDF Number line gives no date: {text[:40]!r}.")
    if not (line := _DATE.match(text)):
        raise unreadable
    year = int(line[4]) + 1900 * (len(line[4]) == 2)  # two digits only in the 1990s
    try:
        day = datetime(year, _MONTHS.index(line[3]) + 1, int(line[2]), tzinfo=UTC)
        before = day - DAY
    except (ValueError, OverflowError):
        raise unreadable from None
    first = _FIRST_DAY.search(text)
    begins_today = first and (int(first[1]), first[2]) == (day.day, line[3])
    return before if begins_today and int(line[1]) == before.timetuple().tm_yday else day
