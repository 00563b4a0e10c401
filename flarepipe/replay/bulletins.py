"""SWPC's daily bulletins, and the two JSON products that repeat their figures."""

from datetime import date, datetime, timedelta

import polars as pl

from flarepipe import times
from flarepipe.replay.sun import Sun
from flarepipe.sharp.records import GOOD_QUALITY
from flarepipe.swpc import bulletins, products
from flarepipe.swpc.screen import FORECAST_DAYS
from flarepipe.times import DAY

_PROBABILITIES_FOR, _FLUX_FOR = timedelta(days=30), timedelta(days=41)
_FLUX_MEASURED_BEFORE_ISSUE = timedelta(hours=2)
#: Flares per day of each class and up, from a region of 1e22 Mx.
_RATE_PER_DAY = {"c": 0.5, "m": 0.06, "x": 0.006}
#: A region's flare rate by a rule of thumb on its flux, relative to that of 1e22 Mx.
ACTIVITY = (pl.col("USFLUX") / 1e22) ** 1.5


def made_up_percent(letter: str, activity: pl.Expr) -> pl.Expr:
    """A made-up forecast for a day, in whole percent as SWPC gives it."""
    return (100 * (1 - (-_RATE_PER_DAY[letter] * activity).exp())).round().clip(1, 99)


def live_product(path: str, sun: Sun, now: datetime) -> str | bytes | None:
    """What SWPC serves at a path; None if that is no product of the bulletins."""
    if path == "text/sgarf.txt":
        recent = _issued(sun, now - _PROBABILITIES_FOR, now)
        return bulletin_text(sun, recent["issued"][0].date(), now) if recent.height else None
    if path == "json/solar_probabilities.json":
        return _probabilities(_issued(sun, now - _PROBABILITIES_FOR, now))
    if path == "json/f107_cm_flux.json":
        return _radio_flux(_issued(sun, now - _FLUX_FOR, now))
    return None


def bulletin_text(sun: Sun, day: date, now: datetime) -> str | bytes | None:
    """The RSGA of a day; None if none was issued by ``now``."""
    issued = times.as_utc(str(day)) + bulletins.ISSUE_TIME
    if issued > now:
        return None
    if not sun.synthetic:
        return sun.bulletins.get(day)
    if (rows := _issued(sun, issued - DAY, issued)).is_empty():
        return None
    row = rows.row(0, named=True)
    m, x = ("/".join(f"{100 * row[f'p_{c}_day{n}']:02.0f}" for n in FORECAST_DAYS) for c in "mx")
    return (
        ":Product: Report of Solar-Geophysical Activity\n"
        f":Issued: {day:%Y %b %d} 2200 UTC\n"
        "# Made up for a synthetic Sun.\n"
        f"SDF Number {day:%j} Issued at 2200Z on {day:%d %b %Y}\n\n"
        f"III.  Event probabilities {day + DAY:%d %b}-{day + 3 * DAY:%d %b}\n"
        f"Class M    {m}\nClass X    {x}\n\n"
        f"IV.  Penticton 10.7 cm Flux\nObserved           {day:%d %b} {row['radio_flux']:03.0f}\n"
    )


def _issued(sun: Sun, after: datetime, until: datetime) -> pl.DataFrame:
    """The bulletins with ``after < issued <= until``, newest first."""
    if sun.synthetic:
        rows = _made_up(sun, after - DAY, until)
    else:
        texts = (sun.bulletins.get(day.date()) for day in times.each_day(after, until))
        parsed = [products.parse_rsga(text.decode("latin-1"))[-1] for text in texts if text]
        rows = pl.DataFrame(parsed, bulletins.SCHEMA)
    rows = rows.filter(pl.col("issued").is_between(after, until, closed="right"))
    return rows.sort("issued", descending=True)


def _made_up(sun: Sun, start: datetime, end: datetime) -> pl.DataFrame:
    """A bulletin for each day of the Sun, from the patches of the day before its issue."""
    issued = (pl.col("time") - bulletins.ISSUE_TIME).dt.truncate("1d") + DAY + bulletins.ISSUE_TIME
    disk = (
        sun.records.filter(pl.col("time").is_between(start, end), GOOD_QUALITY)
        .group_by("harpnum", issued=issued)
        .agg(pl.col("USFLUX").cast(pl.Float64).median())
        .group_by("issued")
        .agg(flux=pl.sum("USFLUX") / 1e22, activity=ACTIVITY.sum())
    )
    days = times.each_day(max(start, sun.start), min(end, sun.end))
    every = pl.DataFrame(
        {"issued": [day + bulletins.ISSUE_TIME for day in days]}, disk[:, :1].schema
    )
    return (
        every.join(disk, on="issued", how="left")
        .fill_null(0)
        .select(
            "issued",
            radio_flux=(66 + 12 * pl.col("flux") ** 0.75).round(),
            **{
                f"p_{letter}_day{day}": made_up_percent(
                    letter, pl.col("activity") * 0.9 ** (day - 1)
                )
                / 100
                for letter in "cmx"
                for day in FORECAST_DAYS
            },
        )
    )


def _probabilities(rows: pl.DataFrame) -> str:
    return rows.select(
        date=pl.col("issued").dt.to_string("%Y-%m-%dT00:00:00"),
        **{
            f"{letter}_class_{day}_day": (100 * pl.col(f"p_{letter}_day{day}")).round().cast(int)
            for letter in "cmx"
            for day in FORECAST_DAYS
        },
    ).write_json()


def _radio_flux(rows: pl.DataFrame) -> str:
    time = (pl.col("issued") - _FLUX_MEASURED_BEFORE_ISSUE).dt.to_string("%Y-%m-%dT%H:%M:%S")
    rows = rows.select(time_tag=time, frequency=2800, flux="radio_flux").drop_nulls()
    return rows.with_columns(reporting_schedule=pl.lit("Noon")).write_json()
