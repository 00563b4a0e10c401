"""NCEI's daily event reports and SWPC's JSON products."""

import json
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta

import polars as pl

from flarepipe.geometry import DEGREES_PER_DAY
from flarepipe.replay import bulletins, goes
from flarepipe.replay.sun import Sun
from flarepipe.sharp.records import GOOD_QUALITY
from flarepipe.times import DAY, as_utc

_RECENT = timedelta(days=30)
_LAST_REVISION = timedelta(days=3, hours=3, minutes=57)
#: Each class with the value from which a synthetic region gets it: in 1e22 Mx, and in G²/m.
_MCINTOSH_FROM_FLUX = {"Axx": 0, "Bxo": 0.2, "Cso": 0.5, "Dao": 1, "Eai": 2, "Ekc": 3.5, "Fkc": 6}
_HALE_FROM_HELICITY = {"A": 0, "B": 150, "BG": 1500, "BGD": 3000}


def event_report(sun: Sun, flares: pl.DataFrame, day: date, now: datetime) -> bytes | None:
    """A past day's report, or None where the archive has none."""
    midnight = as_utc(datetime.combine(day, time()))
    if midnight + DAY > now:
        return None
    if day in sun.reports or not sun.start <= midnight < sun.end:
        return sun.reports.get(day)
    events = [
        f"{10 * number:4d} +     {_clock(flare['start'])}   {_clock(flare['peak'])}      "
        f"{_clock(flare['end'])}  {flare['satellite']}  5   XRA  1-8A      "
        f"{flare['goes_class']:<8}1.0E-03   {_four_digits(flare['noaa_ar'])}\n"
        for number, flare in enumerate(
            flares.filter(pl.col("start").dt.date() == day).to_dicts(), 1
        )
    ]
    lines = [
        f":Product: {day:%Y%m%d}events.txt",
        f":Created: {min(now, midnight + _LAST_REVISION):%Y %b %d %H%M} UT",
        f":Date: {day:%Y %m %d}",
        "# Missing data: ////",
        f"#                            Edited Events for {day:%Y %b %d}",
        "#Event    Begin    Max       End  Obs  Q  Type  Loc/Frq   Particulars       Reg#",
        "#" + "-" * 79,
        "",
        *(events or ["NO EVENT REPORTS.\n"]),
    ]
    return "\n".join(lines).encode()


def swpc_product(
    path: str, sun: Sun, flares: pl.DataFrame, nrt: pl.DataFrame, now: datetime
) -> str | bytes | None:
    """What SWPC serves at a path, given the flares and live records published so far."""
    # An empty list would claim a quiet Sun for days that this Sun does not have.
    if sun.start < now <= sun.end:
        if path == "json/edited_events.json":
            return edited_events(flares, now)
        if product := goes.PRODUCTS.get(path.removeprefix("json/goes/primary/")):
            return product(sun, now)
    if path == "json/solar_regions.json":
        return solar_regions(nrt.filter(pl.col("time") < now), flares, now, synthetic=sun.synthetic)
    return bulletins.live_product(path, sun, now)


def edited_events(flares: pl.DataFrame, now: datetime) -> str:
    def zoneless(column: str) -> pl.Expr:
        return pl.col(column).dt.to_string("%Y-%m-%dT%H:%M:%S")

    events = flares.filter(pl.col("start") >= now - _RECENT).select(
        begin_datetime=zoneless("start"),
        max_datetime=zoneless("peak"),
        end_datetime=zoneless("end"),
        observatory="satellite",
        type=pl.lit("XRA"),
        frequency=pl.lit("1-8A"),
        particulars1="goes_class",
        region=pl.col("noaa_ar") % 10000,
        status_code=5,  # the only report of its flare
    )
    return json.dumps(events.to_dicts())


def solar_regions(
    nrt: pl.DataFrame, flares: pl.DataFrame, now: datetime, *, synthetic: bool
) -> str:
    """Numbered regions at the end of each day, with classes and probabilities by rules of thumb."""
    made_up = {
        **{
            f"{c}_flare_probability": bulletins.made_up_percent(c, bulletins.ACTIVITY).cast(
                pl.Int32
            )
            for c in "cmx"
        },
        "spot_class": _graded(pl.col("USFLUX") / 1e22, _MCINTOSH_FROM_FLUX),
        "mag_class": _graded(pl.col("TOTUSJH"), _HALE_FROM_HELICITY),
    }
    if not synthetic:  # beside real records, they would pass for SWPC's own
        made_up = dict.fromkeys(made_up, pl.lit(None))
    counts = flares.group_by(noaa_ars="noaa_ar", day=pl.col("start").dt.date()).agg(
        **{f"{c}_xray_events": pl.col("goes_class").str.starts_with(c.upper()).sum() for c in "cmx"}
    )
    until_midnight = pl.col("time").dt.truncate("1d") + DAY - pl.col("time")
    turned = DEGREES_PER_DAY * (until_midnight / DAY)
    regions = (
        nrt.filter(pl.col("time") >= now - _RECENT, GOOD_QUALITY)
        .drop_nulls(["latitude", "longitude", "USFLUX"])
        .explode("noaa_ars")
        .drop_nulls("noaa_ars")
        .group_by("noaa_ars", day=pl.col("time").dt.date())
        .last()
        .join(counts, on=["noaa_ars", "day"], how="left")
        .sort("day", "noaa_ars", descending=True)
        .select(
            observed_date=pl.col("day").cast(pl.String),
            region=pl.col("noaa_ars") % 10000,
            latitude=pl.col("latitude").round().cast(pl.Int32),
            longitude=-(pl.col("longitude") + turned).round().cast(pl.Int32),  # east positive
            **made_up,
            **{name: pl.col(name).fill_null(0) for name in counts.columns[2:]},
        )
        .to_dicts()
    )
    for region in regions:
        north, east = region["latitude"], region["longitude"]
        region["location"] = f"{'SN'[north >= 0]}{abs(north):02d}{'WE'[east >= 0]}{abs(east):02d}"
    return json.dumps(regions)


def _graded(value: pl.Expr, lowest: Mapping[str, float]) -> pl.Expr:
    return pl.coalesce(
        pl.when(value >= lowest[name]).then(pl.lit(name)) for name in list(lowest)[::-1]
    )


def _clock(instant: datetime | None) -> str:
    return f"{instant:%H%M}" if instant else "////"


def _four_digits(region: int | None) -> str:
    return f"{region % 10000:04d}" if region else ""
