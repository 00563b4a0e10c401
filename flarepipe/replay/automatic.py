"""SWPC's automatic flare list, drawn from a Sun's flares as they unfold."""

import json
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.replay import goes
from flarepipe.replay.sun import Sun

WEEK_PATH = "json/goes/primary/xray-flares-7-day.json"
LATEST_PATH = "json/goes/primary/xray-flares-latest.json"
#: SWPC's word for a time that has not come.
_UNKNOWN = "Unk"


def week(sun: Sun, now: datetime) -> str:
    """The flares of seven days, but for the latest one while it is in progress."""
    flares = sun.flares.filter(pl.col("start").is_between(now - timedelta(days=7), now))
    entries = [_entry(flare, now) for flare in flares.sort("start").to_dicts()]
    return json.dumps(entries[:-1] if entries and entries[-1]["end_time"] == _UNKNOWN else entries)


def latest(sun: Sun, now: datetime) -> str:
    """The flare that began last, with the newest measurement."""
    flares = sun.flares.filter(pl.col("start") <= now).sort("start").tail(1).to_dicts()
    minutes = goes.minutes(sun, now - timedelta(minutes=10), now)
    current = {}
    if minutes.height:
        time, flux = minutes.row(-1)
        current = {"time_tag": _text(time), "current_class": _class_of(flux)}
    return json.dumps([_entry(flare, now) | current for flare in flares])


def _entry(flare: dict[str, Any], now: datetime) -> dict[str, Any]:
    peak = flare["peak"] or flare["start"]
    peaked, ended = (time + goes.DELAY <= now for time in (peak, max(flare["end"] or peak, peak)))
    return {
        "time_tag": _text(flare["start"]),
        "satellite": flare["satellite"]
        and int("".join(filter(str.isdigit, flare["satellite"])) or 0),
        "begin_time": _text(flare["start"]),
        "max_time": _text(peak) if peaked else _UNKNOWN,
        "max_class": flare["goes_class"] if peaked else None,
        "end_time": _text(flare["end"] or peak) if ended else _UNKNOWN,
    }


def _text(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"


def _class_of(flux: float) -> str | None:
    reached = [letter for letter, floor in LETTER_FLUX.items() if flux >= floor]
    return f"{reached[-1]}{int(10 * flux / LETTER_FLUX[reached[-1]]) / 10}" if reached else None
