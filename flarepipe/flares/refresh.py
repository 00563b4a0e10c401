"""Bringing the merged catalogue up to date with its sources, and making lost sources again."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields
from datetime import datetime, timedelta
from functools import lru_cache, partial

import polars as pl
from pydantic_core import to_jsonable_python

from flarepipe import times
from flarepipe.console import progress
from flarepipe.errors import DamagedFileError
from flarepipe.flares import automatic, coverage, days, xrays
from flarepipe.flares.days import SourceDay
from flarepipe.flares.merge import NUMBERS_IN_USE, merge
from flarepipe.flares.positions import PATCH_SEEN_WITHIN, match_harps
from flarepipe.flares.rows import Rank, Row
from flarepipe.flares.schema import FLUX_COLUMNS, PROVISIONAL, attribution_doubts
from flarepipe.parameters import SERIES
from flarepipe.sharp.records import stored_months
from flarepipe.store import Store
from flarepipe.store.state import Entries, Ledger, digest
from flarepipe.times import DAY

# Raise this when the rules of merging change, and every month is merged again.
_RULES_VERSION = 3
_MARGIN = timedelta(days=2)

RESTORED = "restored"


def catalogue_ledger(store: Store) -> Ledger:
    required = "coverage", "doubts", "used"
    return Ledger(store.flares, store.state("flares"), "merged.json", required)


def merged_months(store: Store) -> Entries:
    """Each merged month's entry, with its ``coverage`` and its ``doubts`` on each flux scale.

    ``used`` says whether it holds anything. A damaged ledger is made again first.
    """
    ledger = catalogue_ledger(store)
    try:
        return ledger.state.read(ledger.name, ledger.parse) or {}
    except DamagedFileError:
        refresh_catalogue(store)
        return ledger.read()


def refresh_catalogue(store: Store) -> list[str]:
    """Merge the months whose inputs changed, and return their names."""
    restore_sources(store)
    if not (days.folder(store).months(".json") or store.xrays.months()):
        return []
    with store.lock(days.LOCK):
        sources, measured = days.folder(store).months(".json"), store.xrays.months()
        inputs, ledger = _month_inputs(store, sources, measured), catalogue_ledger(store)
        entries = ledger.current(inputs)
        stale = [month for month in inputs if month not in entries]
        read = lru_cache(maxsize=4)(partial(days.read_month, store))
        for month in progress(stale, "Merging flares"):
            flares = _merge_month(store, month, read)
            covered = _coverage(read(month))
            entries[month] = {
                "coverage": covered,
                "doubts": attribution_doubts(flares),
                "used": bool(flares.height or covered["modern"] or month in measured),
                "source": sources.get(month),
            }
            if month in measured:
                entries[month]["xrays"] = to_jsonable_python(xrays.summarise_month(store, month))
        ledger.write(inputs, entries)
    return stale


def restore_sources(store: Store) -> None:
    """Make each lost source file again from the flares that were merged from it.

    Call it before writing any: one that exists is left alone.
    """

    def lost() -> set[str]:
        return store.flares.months().keys() - days.folder(store).months(".json").keys()

    if not lost():
        return
    with store.lock(days.LOCK):
        ledger = catalogue_ledger(store).read()
        for month in lost():
            covered = _covered_days(ledger[month]["coverage"]) if month in ledger else []
            if source_days := _days_with_flares(store, month) + covered:
                days.write_month(store, month, source_days)


def _source_months(month: str) -> list[str]:
    start, end = times.month_bounds(month)
    return times.months_between(start - NUMBERS_IN_USE - _MARGIN, end + _MARGIN)


def _month_inputs(
    store: Store, sources: dict[str, str], measured: dict[str, str]
) -> dict[str, str]:
    """For each month that can hold a flare, a digest of everything that it is merged from."""
    sharp = [stored_months(store, series) for series in SERIES]
    # A flare can start in a source's last month and peak in the next.
    following = {times.next_month(month) for month in sources}
    inputs = {}
    for month in sorted({*sources, *following, *measured, *store.flares.months()}):
        start, end = times.month_bounds(month)
        inputs[month] = digest(
            _RULES_VERSION,
            [sources.get(name) for name in _source_months(month)],
            [measured.get(name) for name in times.months_between(start - DAY, end + DAY)],
            [
                s.get(name)
                for s in sharp
                for name in times.months_between(start - PATCH_SEEN_WITHIN, end)
            ],
        )

    return inputs


def _merge_month(
    store: Store, month: str, read: Callable[[str], list[days.SourceDay]]
) -> pl.DataFrame:
    """Write a month's flares, unless they are stored already, and return them."""
    source_days = [source_day for name in _source_months(month) for source_day in read(name)]
    current = automatic.without_decided(_not_superseded(source_days))
    rows = [(source_day.source, row) for source_day in current for row in source_day.flares]
    withdrawn = [row for source_day in source_days for row in source_day.withdrawn]
    flares = match_harps(store, merge(rows, *times.month_bounds(month), withdrawn))
    stored = store.flares.read_frame(f"{month}.parquet", disposable=True)
    if stored is None or not stored.equals(flares):
        store.flares.write_frame(f"{month}.parquet", flares)
    return flares


def _coverage(source_days: list[days.SourceDay]) -> dict[str, list]:
    periods = {
        "modern": [(*d.covered, d.floor_modern) for d in source_days if d.covered],
        "as-reported": [(*d.covered, d.floor_reported) for d in source_days if d.covered],
    }
    return to_jsonable_python({scale: coverage.union(spans) for scale, spans in periods.items()})


def _not_superseded(source_days: list[SourceDay]) -> list[SourceDay]:
    """Without the restored version of each day that its source has since given whole again."""
    whole = {
        (d.day, d.source)
        for d in source_days
        if d.origin != RESTORED and d.covered == (d.day, d.day + DAY)
    }
    return [d for d in source_days if d.origin != RESTORED or (d.day, d.source) not in whole]


def _days_with_flares(store: Store, month: str) -> list[SourceDay]:
    start, end = times.month_bounds(month)
    by_day: dict[tuple[str, datetime], list[Row]] = defaultdict(list)
    for name in month, times.month_name(end):  # a flare can peak in the next month
        flares = store.flares.read_frame(f"{name}.parquet", disposable=True)
        if flares is None:
            continue
        flares = flares.filter(
            pl.col("start").is_between(start, end, "left"), ~PROVISIONAL
        ).with_columns(
            peak=pl.when(pl.col("peak_source") != "estimated").then("peak"),
            noaa_ar=pl.when(pl.col("region_source") != "position").then("noaa_ar"),
            rank=max(Rank) + 1,
            revised_at=None,
        )
        for source, *values in flares.select("source", *(f.name for f in fields(Row))).rows():
            row = Row(*values)
            by_day[source, times.floor_day(row.start)].append(row)
    # Each day is due at once, so that the next fetch of it asks the source again.
    return [
        SourceDay(source, day, tuple(rows), recheck_at=day, origin=RESTORED)
        for (source, day), rows in by_day.items()
    ]


def _covered_days(covered: dict[str, list]) -> list[SourceDay]:
    """The ledger's coverage of a month, as days without flares."""
    modern, reported = (coverage.FROM_JSON.validate_python(covered[s]) for s in FLUX_COLUMNS)
    source_days = []
    for first, last, floor_modern in modern:
        floors = max(floor for *_, floor in coverage.clip(reported, first, last)), floor_modern
        origin = first.isoformat()  # a day can have several covered parts
        for day in times.each_day(first, last):
            part = days.within_day(day, (first, last))
            source_days.append(SourceDay(RESTORED, day, (), part, *floors, origin=origin))
    return source_days
