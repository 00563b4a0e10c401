"""Reading the merged catalogue: its flares, what it covers, and how far each month is trusted."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from flarepipe import times
from flarepipe.errors import StoreError
from flarepipe.flares import coverage, silence
from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.flares.refresh import merged_months
from flarepipe.flares.schema import ATTRIBUTED, FLARE, FLUX_COLUMNS, NUMBER_LOST, PROVISIONAL
from flarepipe.flares.xrays import FluxSummary
from flarepipe.frames import UTC_TIME
from flarepipe.settings import FluxScale
from flarepipe.store import Store
from flarepipe.store.state import Entries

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
    #: marks a flare that may have come from any region: one that lost its number, or
    #: one that only the automatic list has so far (``schema.PROVISIONAL``).
    flares: pl.DataFrame
    #: Disjoint, sorted spans ``start, end, floor_flux``. Outside them nothing is known.
    coverage: pl.DataFrame
    #: One row per calendar month, always measured over the whole month.
    months: pl.DataFrame
    #: What was taken out of ``coverage`` because the lists were silent and the Sun may not have
    #: been: ``start, end, known_at, cause, flux``.
    gaps: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=silence.GAPS))


def untrusted_months(store: Store, scale: FluxScale) -> dict[str, str]:
    """Each month in which too few flares have a region for labels, with the figures."""
    doubts = ((month, entry["doubts"][scale]) for month, entry in merged_months(store).items())
    return {month: doubt for month, doubt in doubts if doubt}


def load_catalogue(
    store: Store, scale: FluxScale, start: datetime | None = None, end: datetime | None = None
) -> Catalogue:
    """The flares with ``start <= peak < end``, and the coverage cut to the same period."""
    # The ledger is written after the flares and read before them, so it never promises more.
    ledger = merged_months(store)
    names = _month_names([name for name in sorted(ledger) if ledger[name]["used"]], start, end)
    read = _with_neighbours(store, ledger, names)
    flares = pl.concat([pl.DataFrame(schema=FLARE), *read.values()])
    periods, gaps = _coverage_and_gaps(flares, [ledger[name] for name in read], scale)
    flares = flares.with_columns(flux=pl.col(FLUX_COLUMNS[scale]))
    flares = flares.with_columns(number_lost=NUMBER_LOST)
    doubts = {name: ledger[name]["doubts"][scale] for name in names if name in ledger}
    months = _measure_months(names, flares, periods, doubts)
    if start is not None:
        flares = flares.filter(pl.col("peak") >= start)
    if end is not None:
        flares = flares.filter(pl.col("peak") < end)
    covered = pl.DataFrame(coverage.clip(periods, start, end), coverage.SCHEMA, orient="row")
    cut = [
        (*part[:2], *gap[2:]) for gap in gaps for part in coverage.clip([(*gap[:2], 0)], start, end)
    ]
    return Catalogue(flares, covered, months, pl.DataFrame(cut, silence.GAPS, orient="row"))


def _with_neighbours(store: Store, ledger: Entries, names: list[str]) -> dict[str, pl.DataFrame]:
    """These months' flares, and the neighbours' needed to judge a silence that reaches in."""
    if not names:
        return {}
    following = times.next_month(names[-1])
    read = {name: _read_month(store, name) for name in (*names, following) if name in ledger}
    found_flares = False
    for name in sorted((name for name in ledger if name < names[0]), reverse=True):
        read[name] = _read_month(store, name)
        if found_flares:  # one month more, for the flare rate before the silence
            break
        found_flares = not read[name].is_empty()
    return dict(sorted(read.items()))


def _coverage_and_gaps(
    flares: pl.DataFrame, entries: list[dict[str, Any]], scale: FluxScale
) -> tuple[list[coverage.CoveredSpan], list[silence.Gap]]:
    """The time that the months of these ledger entries really cover, and their gaps."""
    shown = [entry["xrays"] for entry in entries if "xrays" in entry]
    xrays = FluxSummary(**{k: [x for s in shown for x in s[k]] for k in FluxSummary.model_fields})
    listed = coverage.FROM_JSON.validate_python([c for e in entries for c in e["coverage"][scale]])
    # An empty feed proves nothing, but a day of flux under C1.0 needs no list.
    listed = coverage.union([*listed, *((*span, LETTER_FLUX["C"]) for span in xrays.calm)])
    gaps = silence.find_gaps(flares, listed, xrays)
    return coverage.without(listed, (gap[:2] for gap in gaps)), gaps


def _month_names(stored: list[str], start: datetime | None, end: datetime | None) -> list[str]:
    if stored:
        start = start or times.month_bounds(stored[0])[0]
        end = end or times.month_bounds(stored[-1])[1]
    return times.months_between(start, end) if start and end else []


def _read_month(store: Store, month: str) -> pl.DataFrame:
    flares = store.flares.read_frame(f"{month}.parquet")
    if flares is None:
        raise StoreError(store.flares.fault(f"{month}.parquet", "is missing"))
    return flares


def _measure_months(
    names: list[str],
    flares: pl.DataFrame,
    periods: list[coverage.CoveredSpan],
    doubts: dict[str, str | None],
) -> pl.DataFrame:
    counts = (
        flares.filter(pl.col("flux") >= LETTER_FLUX["C"], ~PROVISIONAL)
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
