"""GOES's one-minute X-ray flux: when it was measured, and which flares it shows."""

from contextlib import suppress
from datetime import datetime, timedelta

import polars as pl
from pydantic import BaseModel

from flarepipe import times
from flarepipe.errors import SourceError
from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.flares.days import LOCK
from flarepipe.flares.replies import read_reply
from flarepipe.frames import UTC_TIME
from flarepipe.settings import Settings
from flarepipe.sources import noaa
from flarepipe.sources.retry import JsonRows
from flarepipe.store import MonthlyTable, Store
from flarepipe.times import DAY, MINUTE, Span

SERVICE = "SWPC X-rays"
#: ``flux`` is that of 0.1-0.8 nm in W/m², and null in a minute that GOES did not measure.
SCHEMA = pl.Schema({"time": UTC_TIME, "flux": pl.Float64()})
#: How far back SWPC serves the flux.
SERVED_FOR = timedelta(days=7)
#: Eclipses and calibrations take less, and a large flare would still show after them.
LONGEST_DROPOUT = timedelta(hours=2)
_LARGEST_FLUX = 1e-2  # X100
_SHORTEST_CALM = timedelta(hours=20)


class FluxSummary(BaseModel):
    """What the flux shows about a stretch of time."""

    measured: list[Span] = []
    outages: list[Span] = []
    #: Most of a day or more in which the flux was measured and under C1.0.
    calm: list[Span] = []
    #: The time and the flux of each clear flare.
    peaks: list[tuple[datetime, float]] = []


def fetch_xrays(store: Store, settings: Settings) -> None:
    """Store the last day, and the last week if the day does not join what is stored."""
    flux = _request(settings, "xrays-1-day")
    first = flux["time"][0]
    if table(store).read(first - LONGEST_DROPOUT, first).is_empty():
        with suppress(SourceError):  # the day alone is still worth storing
            flux = pl.concat([_request(settings, "xrays-7-day"), flux])
    with store.lock(LOCK):
        table(store).merge(flux, _latest_values)


def table(store: Store) -> MonthlyTable:
    # Without a month's flux, its flare lists are judged by the recent flare rate.
    return MonthlyTable(store.xrays, SCHEMA, "time", disposable=True)


def _latest_values(stored: pl.DataFrame, arriving: pl.DataFrame) -> pl.DataFrame:
    minutes = pl.concat([stored, arriving]).group_by("time")
    return minutes.agg(pl.col("flux").drop_nulls().last()).sort("time")


def _request(settings: Settings, name: str) -> pl.DataFrame:
    flux = to_minutes(noaa.fetch_product(settings, f"goes/primary/{name}", "flux").rows)
    if flux.is_empty():
        raise SourceError(f"{name}.json holds no flux of 0.1-0.8 nm")
    return flux


def to_minutes(reply: JsonRows) -> pl.DataFrame:
    """A row for each minute from a reply's first to its last. SWPC writes 0 for a dropout."""
    long_channel = [row for row in reply if row.get("energy") == "0.1-0.8nm"]
    raw = read_reply(long_channel, {"time": "time_tag", "flux": "flux"}, "time")
    flux, now = pl.col("flux").cast(pl.Float64, strict=False), times.now()
    minutes = (
        raw.filter(pl.col("time").is_between(now - SERVED_FOR - DAY, now))
        .select(
            pl.col("time").dt.truncate("1m"),
            flux=pl.when(flux.is_between(0, _LARGEST_FLUX, "right")).then(flux),
        )
        .group_by("time")
        .max()
        .sort("time")
    )
    return minutes.upsample("time", every="1m") if minutes.height else minutes


def summarise_month(store: Store, month: str) -> FluxSummary:
    start, end = times.month_bounds(month)
    minutes = table(store).read(start - DAY, end + DAY)
    time, flux = pl.col("time"), pl.col("flux")

    def runs(rows: pl.DataFrame, wanted: pl.Expr, least: timedelta) -> list[Span]:
        """The spans, longer than ``least``, in which every row is wanted."""
        jumped = time.diff() > LONGEST_DROPOUT
        run = (jumped | (wanted != wanted.shift())).fill_null(True).cum_sum()
        spans = (
            rows.with_columns(run=run)
            .filter(wanted)
            .group_by("run", maintain_order=True)
            .agg(first=time.min(), last=time.max())
            .filter(pl.col("last") - pl.col("first") > least)
        )
        cut = ((max(first, start), min(last, end)) for _, first, last in spans.rows())
        return [(first, last) for first, last in cut if first < last]

    measured = minutes.drop_nulls()
    # Two minutes in a row, so that one wild value is no flare.
    held = pl.min_horizontal(flux, pl.max_horizontal(flux.shift(), flux.shift(-1)))
    background = flux.rolling_min_by("time", LONGEST_DROPOUT + 30 * MINUTE)
    peaks = measured.filter(
        time.is_between(start, end, "left"),
        flux > flux.shift().rolling_max(20, min_samples=1),
        flux >= flux.reverse().rolling_max(20, min_samples=1).reverse(),
        held >= 2 * background,
        held - background >= LETTER_FLUX["C"],
    )
    return FluxSummary(
        measured=runs(measured, flux > 0, MINUTE),
        outages=runs(minutes, flux.is_null(), LONGEST_DROPOUT),
        calm=runs(measured, flux < LETTER_FLUX["C"], _SHORTEST_CALM),
        peaks=peaks.rows(),
    )
