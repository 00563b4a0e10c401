"""Bringing the merged catalogue up to date with its sources and the SHARP records."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from functools import lru_cache, partial

import polars as pl

from flarepipe import times
from flarepipe.console import progress
from flarepipe.errors import StoreError
from flarepipe.flares import coverage, days
from flarepipe.flares.catalogue import LEDGER, attribution_doubts, read_ledger
from flarepipe.flares.merge import NUMBERS_IN_USE, merge
from flarepipe.flares.positions import LOOK_BACK, match_harps
from flarepipe.parameters import SERIES
from flarepipe.sharp.records import stored_months
from flarepipe.store import Store

# Raise this when the rules of merging change, and every month is merged again.
_RULES_VERSION = 1
_MARGIN = timedelta(days=2)


def refresh_catalogue(store: Store) -> list[str]:
    """Merge the months whose inputs changed, and return their names."""
    if not days.folder(store).files(".json"):
        return []
    with store.lock(days.LOCK):
        ledger = read_ledger(store)
        inputs = _input_stamps(store)
        outputs = store.flares.files(".parquet")
        stale = [
            month
            for month, stamp in inputs.items()
            if ledger.get(month, {}).get("stamps") != [stamp, outputs.get(f"{month}.parquet")]
        ]
        read = lru_cache(maxsize=4)(partial(days.read_month, store))
        for month in progress(stale, "Merging flares"):
            flares = _merge_month(store, month, read)
            covered = _coverage(read(month))
            ledger[month] = {
                "coverage": covered,
                "doubts": attribution_doubts(flares),
                "used": bool(flares.height or covered["modern"]),
            }
        if stale:
            outputs = store.flares.files(".parquet")
            for month in stale:
                ledger[month]["stamps"] = [inputs[month], outputs[f"{month}.parquet"]]
            store.state("flares").write_json(LEDGER, dict(sorted(ledger.items())))
    return stale


def _source_months(month: str) -> list[str]:
    start, end = times.month_bounds(month)
    return times.months_between(start - NUMBERS_IN_USE - _MARGIN, end + _MARGIN)


def _input_stamps(store: Store) -> dict[str, str]:
    """For each month that can hold a flare, a stamp of everything that it is merged from."""
    files = days.folder(store).files(".json")
    sources = {name.removesuffix(".json"): stamp for name, stamp in files.items()}
    sharp = [stored_months(store, series) for series in SERIES]
    # A flare can start in a source's last month and peak in the next.
    following = {times.month_name(times.month_bounds(month)[1]) for month in sources}
    stamps = {}
    for month in sorted(sources.keys() | following):
        start, end = times.month_bounds(month)
        inputs = (
            _RULES_VERSION,
            [sources.get(name) for name in _source_months(month)],
            [s.get(name) for s in sharp for name in times.months_between(start - LOOK_BACK, end)],
        )
        stamps[month] = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    return stamps


def _merge_month(
    store: Store, month: str, read: Callable[[str], list[days.SourceDay]]
) -> pl.DataFrame:
    """Write a month's flares, unless they are stored already, and return them."""
    accounts = [account for name in _source_months(month) for account in read(name)]
    rows = [(account.source, row) for account in accounts for row in account.flares]
    flares = match_harps(store, merge(rows, *times.month_bounds(month)))
    try:
        stored = store.flares.read_frame(f"{month}.parquet")
    except StoreError:  # it is derived, so a damaged file is simply made again
        stored = None
    if stored is None or not stored.equals(flares):
        store.flares.write_frame(f"{month}.parquet", flares)
    return flares


def _coverage(accounts: list[days.SourceDay]) -> dict[str, list]:
    periods = {
        "modern": [(*a.covered, a.floor_modern) for a in accounts if a.covered],
        "as-reported": [(*a.covered, a.floor_reported) for a in accounts if a.covered],
    }
    return {
        scale: [[a.isoformat(), b.isoformat(), floor] for a, b, floor in coverage.union(spans)]
        for scale, spans in periods.items()
    }
