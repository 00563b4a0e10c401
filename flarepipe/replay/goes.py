"""SWPC's one-minute X-ray flux, drawn from a Sun's flares."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from flarepipe.flares.classes import class_flux
from flarepipe.replay.sun import Sun
from flarepipe.times import DAY

#: Each product's path, and how far back it reaches.
PRODUCTS = {
    "json/goes/primary/xrays-6-hour.json": timedelta(hours=6),
    "json/goes/primary/xrays-1-day.json": DAY,
    "json/goes/primary/xrays-3-day.json": timedelta(days=3),
    "json/goes/primary/xrays-7-day.json": timedelta(days=7),
}
#: How far the measurements are behind.
DELAY = timedelta(minutes=4)
_BACKGROUND_FLUX = 2e-7
_LONGEST_RISE = timedelta(hours=18)


def xray_flux(sun: Sun, start: datetime, now: datetime) -> str:
    channels = pl.DataFrame({"energy": ["0.05-0.4nm", "0.1-0.8nm"], "share": [0.05, 1]})
    rows = minutes(sun, start, now).join(channels, how="cross", maintain_order="left_right")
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
