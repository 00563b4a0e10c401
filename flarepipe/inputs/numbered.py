"""Matching the patches to the regions that SWPC has numbered."""

from datetime import datetime, timedelta

import polars as pl

from flarepipe import geometry, times
from flarepipe.console import notice
from flarepipe.flares.catalogue import Catalogue
from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.frames import attach
from flarepipe.inputs.delays import GAP, Delays
from flarepipe.inputs.patches import IS_STALE, LISTED_FOR
from flarepipe.inputs.status import Status
from flarepipe.numbering import last_digits
from flarepipe.sharp.fetched import FetchedDays
from flarepipe.sharp.records import NUMBERED
from flarepipe.store import Store
from flarepipe.swpc.regions import read_swpc_regions, times_current
from flarepipe.times import MINUTE

_CUTOFF = pl.col("issue_time") - GAP
_REPORT_DELAY = timedelta(minutes=30)  # SWPC's summary of a day goes out at 00:30 on the next
# A run fetches just after its issue time. What a later fetch finds must not change its status.
_FETCH_DELAY = timedelta(hours=3)
_REGION = ["issue_time", "digits"]
_DIGITS = last_digits(pl.col("noaa_ar")).alias("digits")


def add_numbered_regions(
    store: Store, patches: pl.DataFrame, issues: pl.DataFrame, flares: pl.DataFrame
) -> tuple[pl.DataFrame, pl.Series]:
    """The regions to forecast, and per issue time whether the Sun is known to have none.

    Unnumbered patches take the number of the SWPC region at their position. Stale patches go
    where a fresh one replaces them, and a region without any patch gets a row of its own.
    ``flares`` are the ``recent_flares``.
    """
    faults: list[str] = []
    official = _listed_regions(store, issues, faults)
    for fault in faults:
        notice(f"Going on without SWPC's regions: {fault}")
    listed = (
        pl.concat([official, _flaring_regions(flares)])
        .with_columns(_DIGITS)
        .unique(_REGION, keep="first", maintain_order=True)
        .filter(pl.col("longitude").fill_null(0) <= 90)
    )
    patches = _drop_superseded(_number_by_position(patches, listed))
    unseen = listed.join(_numbers(patches), on=_REGION, how="anti").select(
        "issue_time",
        "latitude",
        "longitude",
        noaa_ars=pl.concat_list("noaa_ar"),
        fallback=pl.lit(Status.NO_SHARP_DATA.value),
        newly_numbered=False,
        by_position=False,
    )
    regions = pl.concat([patches, unseen], how="diagonal_relaxed")
    occupied = set(regions.filter(NUMBERED)["issue_time"].unique())
    # A flare without a number is still a sign of a region, which frozen feeds would hide.
    occupied |= set(flares["issue_time"].unique())
    spotless = [
        not faults and time not in occupied and _both_answered(store, time)
        for time in issues["issue_time"]
    ]
    return regions, pl.Series(spotless, dtype=pl.Boolean)


def _numbers(patches: pl.DataFrame) -> pl.DataFrame:
    numbers = patches.rename({"noaa_ars": "noaa_ar"}).explode("noaa_ar", empty_as_null=False)
    return numbers.with_columns(_DIGITS)


def _moved(since: str) -> pl.Expr:
    """The longitude that the Sun has turned a position to by the cutoff."""
    days = (_CUTOFF - pl.col(since)).dt.total_seconds() / times.DAY_SECONDS
    speed = pl.col("latitude").map_batches(
        lambda latitude: pl.Series(geometry.rotation_degrees(latitude.to_numpy(), 1.0)),
        pl.self_dtype(),
    )
    return (pl.col("longitude") + speed * days).cast(pl.Float32).fill_nan(None)


def _listed_regions(store: Store, issues: pl.DataFrame, faults: list[str]) -> pl.DataFrame:
    """The regions that SWPC listed by each cutoff, with their positions turned to that time.

    Those are the last finished day's and, since its list grows row by row, any of a later day.
    """
    reported = pl.col("position_time") + _REPORT_DELAY
    finished = pl.when(reported <= _CUTOFF).then("observed_date")
    first, last = issues["issue_time"][0], issues["issue_time"][-1]
    listed = read_swpc_regions(store, first - 2 * LISTED_FOR, last, faults=faults).with_columns(
        known_from=pl.min_horizontal("first_seen", "fetched_at", reported)
    )
    return (
        issues.select("issue_time", cutoff=_CUTOFF, oldest=_CUTOFF - LISTED_FOR)
        .join_where(
            listed,
            pl.col("known_from") <= pl.col("cutoff"),
            pl.col("position_time") > pl.col("oldest"),
        )
        .filter((pl.col("observed_date") >= finished.max().over("issue_time")).fill_null(True))
        .sort("issue_time", "noaa_ar", "observed_date")
        .unique(["issue_time", "noaa_ar"], keep="last", maintain_order=True)
        .select("issue_time", "noaa_ar", "latitude", longitude=_moved("position_time"))
    )


def recent_flares(catalogue: Catalogue, issues: pl.DataFrame, delays: Delays) -> pl.DataFrame:
    """Each issue time with the last two days' flares that the whole Sun's forecast knows of."""
    flares = catalogue.flares.filter(pl.col("flux") >= LETTER_FLUX["C"])
    newest = pl.col("issue_time") - delays.flare_minutes * MINUTE
    return issues.select("issue_time", newest=newest, oldest=_CUTOFF - LISTED_FOR).join_where(
        flares.select("peak", "noaa_ar", "latitude", "longitude"),
        pl.col("peak") <= pl.col("newest"),
        pl.col("peak") > pl.col("oldest"),
    )


def _flaring_regions(flares: pl.DataFrame) -> pl.DataFrame:
    """The regions of recent flares, where the newest flare with a position has turned to."""
    return (
        flares.filter(pl.col("peak") <= _CUTOFF)  # a flare's region is known later than the flare
        .drop_nulls("noaa_ar")
        .with_columns(longitude=_moved("peak"))
        .sort("issue_time", "noaa_ar", "peak", "longitude")
        .group_by("issue_time", "noaa_ar", maintain_order=True)
        .agg(pl.col("latitude", "longitude").drop_nulls().last())
    )


def _number_by_position(patches: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    fresh = patches.with_row_index().filter(~IS_STALE)
    loose = listed.drop_nulls().join(_numbers(fresh), on=_REGION, how="anti")
    # The definitive series has every number that a patch will ever get.
    fresh = fresh.filter(series="nrt")
    loose = loose.join(fresh, on="issue_time", how="semi")
    matches = []
    for time, number, latitude, longitude in loose.drop("digits").iter_rows():
        nearby = fresh.filter(issue_time=time)
        days = (time - GAP - nearby["data_end"]).dt.total_seconds().to_numpy() / times.DAY_SECONDS
        if (found := geometry.match_position(latitude, longitude, nearby, days)) is not None:
            matches.append((nearby["index"][found], number))
    gained = pl.DataFrame(matches, {"index": pl.UInt32, "gained": pl.Int32}, orient="row")
    patches = attach(patches, gained.group_by("index").agg("gained"))
    numbers = pl.concat_list(pl.col("noaa_ars").fill_null([]), "gained").list.sort()
    return patches.with_columns(
        noaa_ars=pl.coalesce(numbers, "noaa_ars"), by_position=pl.col("gained").is_not_null()
    ).drop("gained")


def _drop_superseded(patches: pl.DataFrame) -> pl.DataFrame:
    """Drop stale patches that have set, merged into another, or faded without a number."""
    patches = patches.with_row_index()
    live = _numbers(patches.filter(~IS_STALE))
    merged = _numbers(patches).join(live, on=_REGION, how="semi")["index"]
    faded = ~NUMBERED & (~IS_STALE).any().over("issue_time")
    gone = pl.col("index").is_in(merged.implode()) | faded | (_moved("data_end") > 90)
    return patches.filter(~(IS_STALE & gone.fill_null(False))).drop("index")


def _both_answered(store: Store, time: datetime) -> bool:
    """Whether SWPC and JSOC were asked around this time. Silence is no evidence of a blank Sun."""
    if not times_current(store, time - LISTED_FOR / 2, time + _FETCH_DELAY):
        return False
    return bool(FetchedDays(store, "nrt").read([(time - GAP).date()]))
