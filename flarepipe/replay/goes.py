"""SWPC's one-minute X-ray flux and its automatic flare list, drawn from a Sun's flares."""

import json
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from flarepipe.flares.classes import class_flux, class_name
from flarepipe.replay.sun import Sun
from flarepipe.times import DAY, HOUR

#: How far the measurements are behind.
DELAY = timedelta(minutes=4)
_BACKGROUND_FLUX = 2e-7
_LONGEST_RISE = timedelta(hours=18)

#: SWPC's word for a time that has not come.
_UNKNOWN = "Unk"


def xray_flux(served_for: timedelta, sun: Sun, now: datetime) -> str:
    channels = pl.DataFrame({"energy": ["0.05-0.4nm", "0.1-0.8nm"], "share": [0.05, 1]})
    rows = minutes(sun, now - served_for, now).join(
        channels, how="cross", maintain_order="left_right"
    )
    return rows.select(
        time_tag=pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%SZ"),
        satellite=18,
        flux=pl.col("flux") * pl.col("share"),
        energy="energy",
    ).write_json()


def minutes(sun: Sun, start: datetime, now: datetime) -> pl.DataFrame:
    """``time`` and ``flux``. A flare rises to its class at its peak, and halves by its end."""
    first = max(start, sun.start).replace(second=0, microsecond=0)
    time = pl.datetime_range(first, now - DELAY, "1m", eager=True).alias("time")
    clock, flux = time.dt.epoch("s").to_numpy(), np.full(len(time), _BACKGROUND_FLUX)
    shapes = (
        pl.concat([sun.flares, sun.unlisted], how="diagonal_relaxed")
        .filter(
            pl.col("start").is_between(first - DAY, now),
            (pl.col("peak") - pl.col("start")).is_between(timedelta(0), _LONGEST_RISE),
        )
        .select(
            pl.col("start", "peak").dt.epoch("s"),
            pl.coalesce("end", "peak").dt.epoch("s"),
            class_flux(pl.col("goes_class")).fill_null(0),
        )
    )
    for begin, peak, end, height in shapes.rows():
        rise = np.interp(clock, [min(begin, peak - 120), peak], [0, 1])
        fall = 0.5 ** ((clock - peak).clip(0) / np.clip(end - peak, 120, 3600))
        flux = np.maximum(flux, height * rise * fall)
    for outage in sun.outages:
        flux[time.is_between(*outage, "left").to_numpy()] = 0
    return pl.DataFrame({"time": time, "flux": flux})


def week(sun: Sun, now: datetime) -> str:
    """The flares of seven days, but for the latest one while it is in progress."""
    flares = sun.flares.filter(pl.col("start").is_between(now - timedelta(days=7), now))
    entries = [_entry(flare, now) for flare in flares.sort("start").to_dicts()]
    return json.dumps(entries[:-1] if entries and entries[-1]["end_time"] == _UNKNOWN else entries)


def latest(sun: Sun, now: datetime) -> str:
    """The flare that began last, with the newest measurement."""
    flares = sun.flares.filter(pl.col("start") <= now).sort("start").tail(1).to_dicts()
    measured = minutes(sun, now - timedelta(minutes=10), now)
    current = {}
    if measured.height:
        time, flux = measured.row(-1)
        current = {"time_tag": _text(time), "current_class": class_name(flux) if flux else None}
    return json.dumps([_entry(flare, now) | current for flare in flares])


def _entry(flare: dict[str, Any], now: datetime) -> dict[str, Any]:
    peak = flare["peak"] or flare["start"]
    peaked, ended = (time + DELAY <= now for time in (peak, max(flare["end"] or peak, peak)))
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


PRODUCTS: dict[str, Callable[[Sun, datetime], str]] = {
    "xrays-6-hour.json": partial(xray_flux, 6 * HOUR),
    **{f"xrays-{days}-day.json": partial(xray_flux, days * DAY) for days in (1, 3, 7)},
    "xray-flares-7-day.json": week,
    "xray-flares-latest.json": latest,
}
