"""Bringing the merged catalogue up to date with its sources and the SHARP records."""

from collections.abc import Callable
from datetime import timedelta
from functools import lru_cache, partial

import polars as pl
from pydantic_core import to_jsonable_python

from flarepipe import times
from flarepipe.console import progress
from flarepipe.errors import DamagedFileError
from flarepipe.flares import automatic, coverage, days, restore, xrays
from flarepipe.flares.attribution import attribution_doubts
from flarepipe.flares.merge import NUMBERS_IN_USE, merge
from flarepipe.flares.positions import LOOK_BACK, match_harps
from flarepipe.parameters import SERIES
from flarepipe.sharp.records import stored_months
from flarepipe.store import Store
from flarepipe.store.ledger import Entries, Ledger, digest
from flarepipe.times import DAY

# Raise this when the rules of merging change, and every month is merged again.
_RULES_VERSION = 2
_MARGIN = timedelta(days=2)


def catalogue_ledger(store: Store) -> Ledger:
    return Ledger(
        store.flares, store.state("flares"), "merged.json", ("coverage", "doubts", "used")
    )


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
    """Make lost source files again. Call it before writing any: one that exists is left alone."""
    if store.flares.months().keys() - days.folder(store).months(".json").keys():
        with store.lock(days.LOCK):
            restore.restore_lost_months(store, catalogue_ledger(store).read())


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
    for month in sorted(
        sources.keys() | following | measured.keys() | store.flares.months().keys()
    ):
        start, end = times.month_bounds(month)
        inputs[month] = digest(
            _RULES_VERSION,
            [sources.get(name) for name in _source_months(month)],
            [measured.get(name) for name in times.months_between(start - DAY, end + DAY)],
            [s.get(name) for s in sharp for name in times.months_between(start - LOOK_BACK, end)],
        )

    return inputs


def _merge_month(
    store: Store, month: str, read: Callable[[str], list[days.SourceDay]]
) -> pl.DataFrame:
    """Write a month's flares, unless they are stored already, and return them."""
    source_days = [source_day for name in _source_months(month) for source_day in read(name)]
    current = automatic.without_decided(restore.not_superseded(source_days))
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
