"""Building a dataset month by month, and rebuilding only the months whose inputs changed."""

import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from flarepipe import times
from flarepipe.console import notice, progress
from flarepipe.dataset.events import flare_owner
from flarepipe.dataset.labels import NUMBERING_DELAY, eventual_numbers, label_columns
from flarepipe.dataset.sheet import SHEET_FILE, DataSheet, assemble_sheet, write_sheet
from flarepipe.dataset.spec import SLOTS_PER_HOUR, DatasetSpec
from flarepipe.dataset.windows import (
    count_records,
    cut_windows,
    describe_patches,
    good_records,
    record_columns,
    slot_end,
    slot_of,
)
from flarepipe.errors import InputError, NotEnoughDataError
from flarepipe.flares.catalogue import Catalogue, load_catalogue
from flarepipe.frames import epoch_seconds
from flarepipe.settings import Settings
from flarepipe.sharp.own import require_parameters
from flarepipe.sharp.records import read_records, stored_months
from flarepipe.sharp.screen import LOOK_BACK
from flarepipe.store import Folder, Store
from flarepipe.store.state import Ledger, digest
from flarepipe.times import Span

_SETTINGS = "settings.json"

# Raise this when the rules of windowing or labelling change, and every month is built again.
_RULES_VERSION = 2
_MONTHS_AT_ONCE = min(os.cpu_count() or 1, 3)


def update_dataset(store: Store, settings: Settings, name: str, **options: Any) -> DataSheet:
    """Build the named dataset with the settings that it has, but for those that are given.

    ``options`` are fields of ``DatasetSpec``; they come before ``FLAREPIPE_*`` variables.
    """
    kept = kept_spec(store, name)
    spec = DatasetSpec.from_settings(settings, kept, **options)
    require_parameters(store, [spec.series], spec.parameters)
    if kept is None and store.dataset(name).months():
        notice(f"The settings of the dataset {name!r} are lost, so it takes the present ones.")
    for field, before in kept or ():
        if (after := getattr(spec, field)) != before:
            notice(f"The dataset {name!r} changes its {field} from {before} to {after}.")
    # A rebuild deletes the data sheet first. Without records there is no rebuild.
    if stored_months(store, spec.series):
        store.state("datasets", name).write_json(_SETTINGS, spec)
    return build_dataset(store, spec, name)


def kept_spec(store: Store, name: str) -> DatasetSpec | None:
    """The settings of a dataset that is built or half built. None for a new or imported one."""
    if sheet := store.dataset(name).read_rebuildable(SHEET_FILE, DataSheet.model_validate_json):
        return None if sheet.imported_from else sheet.spec
    if not store.dataset(name).files():  # deleting its folder starts a dataset afresh
        return None
    return store.state("datasets", name).read(_SETTINGS, DatasetSpec.model_validate_json)


def build_dataset(store: Store, spec: DatasetSpec, name: str = "default") -> DataSheet:
    """Bring the named dataset up to date with the store's records and flares."""
    folder = store.dataset(name)
    ledger = Ledger(folder, store.state("datasets", name))
    sources = stored_months(store, spec.series, spec.parameters)
    if not sources:
        raise NotEnoughDataError(
            f"The store has no {spec.series} SHARP records. "
            "Run `flarepipe fetch` or `flarepipe import sharp` first."
        )
    require_parameters(store, [spec.series], spec.parameters)
    with store.lock(f"dataset-{name}"):
        sheet = folder.read_json(SHEET_FILE)
        if sheet is not None and "imported_from" in sheet:
            raise InputError(f"The dataset {name!r} was imported; build under another --name.")
        catalogue = load_catalogue(store, spec.flux_scale)
        inputs = _month_inputs(sources, catalogue, spec)
        entries = ledger.current(inputs)
        stale = [month for month in inputs if month not in entries]
        if stale:
            # Without its sheet a half-updated dataset, perhaps of mixed settings, cannot load.
            folder.delete(SHEET_FILE)
        entries.update(_write_months(store, folder, catalogue, spec, stale))
        for month in folder.months():
            if not entries.get(month, {}).get("windows"):
                folder.delete(f"{month}.parquet")
        ledger.write(inputs, entries)
        summaries = dict(sorted(entries.items()))
        sheet = assemble_sheet(name, spec, summaries, catalogue, synthetic=store.synthetic)
        write_sheet(folder, sheet)
    return sheet


def _write_months(
    store: Store, folder: Folder, catalogue: Catalogue, spec: DatasetSpec, months: list[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Write each month's file, a few at once, and yield its summary."""

    @lru_cache(maxsize=_MONTHS_AT_ONCE + 2)  # a month's windows also read both its neighbours
    def stored(month: str) -> pl.DataFrame:
        bounds = times.month_bounds(month)
        return read_records(store, spec.series, *bounds, columns=record_columns(spec))

    def write(month: str) -> dict[str, Any]:
        span = _record_span(month, spec)
        nearby = pl.concat(stored(name).lazy() for name in times.months_between(*span))
        nearby = nearby.filter(pl.col("time").is_between(*span, closed="left"))
        records = nearby.sort("harpnum", maintain_order=True).collect()
        frame, summary = _build_month(records, catalogue, spec, month)
        if frame.height:
            folder.write_frame(f"{month}.parquet", frame)
        return summary

    with ThreadPoolExecutor(_MONTHS_AT_ONCE) as pool:
        yield from zip(progress(months, "Windowing"), pool.map(write, months), strict=True)


def _record_span(month: str, spec: DatasetSpec) -> Span:
    start, end = times.month_bounds(month)
    return start - timedelta(hours=spec.observation_hours) - LOOK_BACK, end + NUMBERING_DELAY


def _month_inputs(sources: dict[str, str], catalogue: Catalogue, spec: DatasetSpec) -> dict:
    """For each month that may hold windows, a digest of all that its windows depend on."""
    following = {times.next_month(month) for month in sources}
    owner = flare_owner(spec.series)
    peak = pl.col("peak").dt.epoch("s")
    flares = catalogue.flares.select(peak, "flux", owner, "number_lost").to_numpy()
    covered = catalogue.coverage
    coverage = np.column_stack([epoch_seconds(covered["start"]), epoch_seconds(covered["end"])])
    floors = covered["floor_flux"].to_numpy()
    untrusted = epoch_seconds(catalogue.months.filter(~pl.col("trusted"))["month"])
    inputs = {}
    for month in sorted({*sources, *following}):
        start, end = (int(edge.timestamp()) for edge in times.month_bounds(month))
        end += spec.reach_hours * times.HOUR_SECONDS
        inside = (coverage[:, 1] > start) & (coverage[:, 0] < end)
        stamps = [sources.get(m) for m in times.months_between(*_record_span(month, spec))]
        inputs[month] = digest(
            f"{_RULES_VERSION}{spec.model_dump_json()}{stamps}",
            flares[(flares[:, 0] >= start) & (flares[:, 0] <= end)],
            coverage[inside].clip(start, end),
            floors[inside],
            untrusted[(untrusted >= start) & (untrusted < end)],
        )
    return inputs


def _candidates(records: pl.DataFrame, spec: DatasetSpec, month: str) -> pl.DataFrame:
    """The windows of the month that end from each HARP's first record to just after its last."""
    stride = spec.stride_hours * SLOTS_PER_HOUR
    slot = slot_of(pl.col("time"))
    spans = records.group_by("harpnum", maintain_order=True).agg(
        first=-(-slot.min() // stride) * stride, last=slot.max() + spec.steps - spec.min_records
    )
    return (
        spans.select("harpnum", slot=pl.int_ranges("first", pl.col("last") + 1, stride))
        .explode("slot", empty_as_null=False)
        .select("harpnum", obs_end=slot_end(pl.col("slot")))
        .filter(pl.col("obs_end").is_between(*times.month_bounds(month), closed="left"))
    )


def _build_month(
    records: pl.DataFrame, catalogue: Catalogue, spec: DatasetSpec, month: str
) -> tuple[pl.DataFrame, dict[str, Any]]:
    good = good_records(records, spec.parameters)
    candidates = _candidates(records, spec, month)
    counts = pl.Series("n_records", count_records(good, candidates, spec), pl.Int16)
    rows = candidates.with_columns(counts).filter(pl.col("n_records") >= spec.min_records)
    values = cut_windows(good, rows, spec)
    lacking = np.isnan(values[:, :, -1])
    if (incomplete := lacking.any(axis=0)).any():
        rows, values = rows.filter(~incomplete), values.compress(~incomplete, axis=1)

    rows = describe_patches(rows, good, spec)
    rows = rows.with_columns(label_ars=eventual_numbers(rows, records, "obs_end"))
    rows = rows.hstack(label_columns(rows, catalogue, spec))
    series = [pl.Series(*named) for named in zip(spec.parameters, values, strict=True)]

    in_month = pl.col("time").is_between(*times.month_bounds(month), closed="left")
    stored, usable = (frame.select(in_month.sum()).item() for frame in (records, good))
    summary = {
        "windows": rows.height,
        "records": stored,
        "poor_records": stored - usable,
        "rejected_records": good.select((in_month & (pl.col("rejected") > 0)).sum()).item(),
        "filled_slots": int((spec.steps - rows["n_records"].cast(pl.Int64)).sum()),
        "too_few_records": candidates.height - len(incomplete),
        "missing_parameter": int(incomplete.sum()),
        "missing_by_parameter": {
            name: int(n) for name, n in zip(spec.parameters, lacking.sum(axis=1), strict=True) if n
        },
        "labels": {
            str(hours): dict(Counter(rows[f"label_{hours}h"].fill_null("unknown").to_list()))
            for hours in spec.horizons_hours
        },
        # The windows follow from the records, which are a twelfth of their size.
        "content": digest(
            rows.select(pl.col("obs_end").dt.epoch("s"), "harpnum", "^peak_flux_.*$").to_numpy(),
            good.filter(in_month).select(spec.parameters).to_numpy(),
        ),
    }
    return rows.hstack(series), summary
