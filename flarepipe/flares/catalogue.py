"""Reading the merged catalogue: its flares, what it covers, and how far each month is trusted."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import polars as pl

from flarepipe import times
from flarepipe.errors import StoreError
from flarepipe.flares import coverage
from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.flares.schema import FLARE
from flarepipe.sharp.records import UTC_TIME
from flarepipe.store import Store

if TYPE_CHECKING:
    from flarepipe.settings import FluxScale

LEDGER = "merged.json"
FLUX_COLUMNS = {"modern": "flux_modern", "as-reported": "flux_reported"}

# A month with this many flares of class C and up is trusted only if this share has a region.
ATTRIBUTION_MIN_FLARES = 20
ATTRIBUTION_MIN_SHARE = 0.5
ATTRIBUTED = pl.any_horizontal(pl.col("noaa_ar", "harpnum_definitive", "harpnum_nrt").is_not_null())
# SWPC gives nearly every M and X flare on the disk a number. One without has most likely lost
# it if only HEK lists the flare, or if most of the flares around it have none either.
_NEIGHBOURS_SHARE = (
    ATTRIBUTED.cast(pl.Float64)
    .rolling_mean(ATTRIBUTION_MIN_FLARES + 1, min_samples=1, center=True)
    .over(pl.col("peak").dt.truncate("1mo"), pl.col("flux") >= LETTER_FLUX["C"])
)
_AT_LIMB = pl.col("longitude").abs().fill_null(0) >= 80
_NUMBER_LOST = (
    (pl.col("flux") >= LETTER_FLUX["M"])
    & ~(ATTRIBUTED | _AT_LIMB)
    & (pl.col("source").str.starts_with("hek-") | (_NEIGHBOURS_SHARE < ATTRIBUTION_MIN_SHARE))
)

MONTHS = pl.Schema(
    {
        "month": UTC_TIME,
        "covered_share": pl.Float64(),
        "flares_c": pl.Int64(),
        "attributed_share": pl.Float64(),  # of ``flares_c``; null when there are none
        "trusted": pl.Boolean(),
        "reason": pl.String(),
    }
)


@dataclass(frozen=True)
class Catalogue:
    #: One row per flare, sorted by peak, with ``flux`` on the chosen scale. ``number_lost``
    #: marks an M or X flare that may have come from any region.
    flares: pl.DataFrame
    #: Disjoint, sorted periods ``start, end, floor_flux``. Outside them nothing is known.
    coverage: pl.DataFrame
    #: One row per calendar month, always measured over the whole month.
    months: pl.DataFrame


def read_ledger(store: Store) -> dict[str, Any]:
    """For each merged month, a stamp of its inputs, and on each scale its coverage and doubts."""
    return store.state("flares").read_json(LEDGER) or {}


def untrusted_months(store: Store, scale: "FluxScale") -> dict[str, str]:
    """Each month in which too few flares have a region for labels, with the figures."""
    doubts = ((month, entry["doubts"][scale]) for month, entry in read_ledger(store).items())
    return {month: doubt for month, doubt in doubts if doubt}


def attribution_doubts(flares: pl.DataFrame) -> dict[str, str | None]:
    """For one month's flares, on each scale: why they give no labels, or None if they do."""
    attributed = flares.select(ATTRIBUTED).to_series()
    # A quiet month has too few C flares to judge by, but its B flares show a list without regions.
    regionless = flares.height >= ATTRIBUTION_MIN_FLARES and not attributed.any()
    doubts: dict[str, str | None] = {}
    for scale, column in FLUX_COLUMNS.items():
        judged = attributed.filter(flares[column] >= LETTER_FLUX["C"])
        count, share = len(judged), int(judged.sum()) / max(len(judged), 1)
        poor = count >= (1 if regionless else ATTRIBUTION_MIN_FLARES)
        poor &= share < ATTRIBUTION_MIN_SHARE
        doubt = f"Only {int(100 * share)}% of its {count} flares of C and up have a region."
        doubts[scale] = doubt if poor else None
    return doubts


def load_catalogue(
    store: Store, scale: "FluxScale", start: datetime | None = None, end: datetime | None = None
) -> Catalogue:
    """The flares with ``start <= peak < end``, and the coverage cut to the same period."""
    # The ledger is written after the flares and read before them, so it never promises more.
    ledger = read_ledger(store)
    names = _month_names([name for name in sorted(ledger) if ledger[name]["used"]], start, end)
    stored = [name for name in names if name in ledger]
    periods = coverage.union(
        (times.as_utc(a), times.as_utc(b), floor)
        for name in stored
        for a, b, floor in ledger[name]["coverage"][scale]
    )
    flares = pl.concat([pl.DataFrame(schema=FLARE), *(_read_month(store, n) for n in stored)])
    flares = flares.with_columns(flux=pl.col(FLUX_COLUMNS[scale]))
    flares = flares.with_columns(number_lost=_NUMBER_LOST)
    doubts = {name: ledger[name]["doubts"][scale] for name in stored}
    months = _measure_months(names, flares, periods, doubts)
    if start is not None:
        flares = flares.filter(pl.col("peak") >= start)
    if end is not None:
        flares = flares.filter(pl.col("peak") < end)
    covered = pl.DataFrame(coverage.clip(periods, start, end), coverage.SCHEMA, orient="row")
    return Catalogue(flares, covered, months)


def _month_names(stored: list[str], start: datetime | None, end: datetime | None) -> list[str]:
    if stored:
        start = start or times.month_bounds(stored[0])[0]
        end = end or times.month_bounds(stored[-1])[1]
    return times.months_between(start, end) if start and end else []


def _read_month(store: Store, month: str) -> pl.DataFrame:
    flares = store.flares.read_frame(f"{month}.parquet")
    if flares is None:
        raise StoreError(
            f"{store.flares.location(f'{month}.parquet')} is missing. "
            "Any `flarepipe fetch` or `flarepipe import` rebuilds it."
        )
    return flares


def _measure_months(
    names: list[str],
    flares: pl.DataFrame,
    periods: list[coverage.Period],
    doubts: dict[str, str | None],
) -> pl.DataFrame:
    counts = (
        flares.filter(pl.col("flux") >= LETTER_FLUX["C"])
        .group_by(pl.col("peak").dt.strftime("%Y-%m"))
        .agg(pl.len(), ATTRIBUTED.mean().alias("share"))
        .rows_by_key("peak", unique=True)
    )
    rows = []
    for name in names:
        start, end = times.month_bounds(name)
        inside = coverage.clip(periods, start, end)
        covered = sum((b - a for a, b, _ in inside), timedelta()) / (end - start)
        count, share = counts.get(name, (0, None))
        reason = None
        if doubt := doubts.get(name):
            reason = doubt
        elif not inside:
            reason = "No flare source covers it."
        elif covered < 1:
            reason = f"Flare sources cover only {int(100 * covered)}% of it."
        elif (floor := max(floor for _, _, floor in inside)) > LETTER_FLUX["C"]:
            reason = f"Its flare list leaves out flares under {floor:.1e} W/m²."
        rows.append((start, covered, count, share, not doubt, reason))
    return pl.DataFrame(rows, MONTHS, orient="row")
