"""Storing imported instances as a dataset. The store changes only once all have been read."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from flarepipe import console
from flarepipe.dataset.sheet import SHEET_FILE, DataSheet, write_sheet
from flarepipe.errors import InputError
from flarepipe.store import Folder, Store
from flarepipe.store.kinds import PART
from flarepipe.swan.arrays import MAX_INSTANCES, read_arrays
from flarepipe.swan.batch import COPY, Batch
from flarepipe.swan.instances import read_instances
from flarepipe.version import VERSION

_NOTICE_EVERY_PARTS = 10
_SWAN_CREDIT = (
    "SWAN-SF is by Angryk and colleagues at Georgia State University. Its parameters derive "
    "from data of NASA/SDO and the HMI science team."
)


def import_instances(
    store: Store,
    paths: Sequence[Path],
    name: str = "swan-sf",
    *,
    classes: Sequence[str] | None = None,
    horizon_hours: int | None = None,
    replace: bool = False,
) -> tuple[DataSheet, list[str]]:
    """Import SWAN-SF files or ``.npz`` arrays, and return the sheet and notes for the user."""
    folder = store.dataset(name)
    _earlier_import(folder, name)  # a refusal should not wait for the files to be read
    paths = list({path.resolve(): path for path in paths}.values())
    arrays = [path for path in paths if path.suffix.lower() == ".npz"]
    skipped: Counter[str] = Counter()
    batches: Iterator[Batch]
    if arrays == paths:
        batches = chain.from_iterable(read_arrays(p, classes, horizon_hours) for p in paths)
        batches = _without_copies(batches, skipped)
    elif arrays or classes:
        raise InputError("Import .npz files apart from SWAN-SF's; --classes is only for them.")
    else:
        batches = read_instances(paths, horizon_hours, skipped)

    with TemporaryDirectory(prefix="flarepipe-") as scratch:
        staged = Store(scratch).dataset(name)
        sheet, notes = _stage(batches, staged, name)
        sheet.imported_from = ", ".join(path.resolve().name for path in paths)
        sheet.credit = "Imported from the user's arrays." if arrays else _SWAN_CREDIT
        with store.lock(f"dataset-{name}"):
            earlier = _earlier_import(folder, name)
            if earlier not in (None, sheet.fingerprint) and not replace:
                raise InputError(
                    f"The dataset {name!r} holds other imported instances. Choose another --name, "
                    "or name all the files that it should hold and add --replace."
                )
            _publish(staged, folder, sheet)
    return sheet, [*notes, *(f"Skipped as {why}: {n:,}" for why, n in skipped.items())]


def _without_copies(batches: Iterable[Batch], skipped: Counter[str]) -> Iterator[Batch]:
    """Each instance once, or an oversampled class would be on both sides of every split."""
    seen: set[int] = set()
    for batch in batches:
        fresh = []
        for digest in _digests(batch.facts.with_columns(partition=None), batch.values):
            fresh.append(digest not in seen)
            seen.add(digest)
        if copies := fresh.count(False):
            skipped[COPY] += copies
        if any(fresh):
            yield Batch(batch.spec, batch.facts.filter(fresh), batch.values[fresh])


def _earlier_import(folder: Folder, name: str) -> str | None:
    """The fingerprint of the import that the folder holds. A built dataset is refused."""
    sheet = folder.read(SHEET_FILE, DataSheet.model_validate_json)
    if folder.months() or (sheet and sheet.imported_from is None):
        raise InputError(
            f"The dataset {name!r} was built by `flarepipe dataset`. Import under another --name."
        )
    return sheet.fingerprint if sheet else None


def _stage(batches: Iterable[Batch], staged: Folder, name: str) -> tuple[DataSheet, list[str]]:
    """Write a file per batch, and describe them all."""
    sheet, tallies, content = None, [], 0
    for number, batch in enumerate(batches, 1):
        spec = batch.spec
        hours = spec.horizons_hours[0]
        sheet = sheet or DataSheet(
            name=name, spec=spec, fingerprint="", code_version=VERSION, windows=0, labels={}
        )
        if spec != sheet.spec:
            raise InputError("These files differ in their parameters or steps. Import them apart.")
        rows, values = batch.rows(), batch.filled()
        lacking = np.isnan(values[:, :, -1])
        kept = ~lacking.any(axis=0)
        tallies.append(
            rows.with_columns(kept=kept)
            .group_by(
                "kept",
                "partition",
                label=f"label_{hours}h",
                year=pl.col("obs_end").dt.year().fill_null(0),
                merged=pl.col("goes_class") == "BC",
            )
            .len()
        )
        rows, values = rows.filter(kept), values[:, kept]
        if rows.height:
            series = [pl.Series(*named) for named in zip(spec.parameters, values, strict=True)]
            staged.write_frame(f"part-{number:05d}.parquet", rows.hstack(series))
        # A sum, so that the order of the files does not change the fingerprint.
        content += sum(_digests(rows, values.transpose(1, 0, 2)))
        sheet.windows += rows.height
        sheet.records += len(kept) * spec.steps
        sheet.poor_records += int((~np.isfinite(batch.values)).all(axis=1).sum())
        sheet.filled_slots += int((~np.isfinite(batch.values[kept])).any(axis=1).sum())
        sheet.missing_parameter += int((~kept).sum())
        missing = Counter(dict(zip(spec.parameters, lacking.sum(axis=1).tolist(), strict=True)))
        sheet.missing_by_parameter = dict(missing + Counter(sheet.missing_by_parameter))
        if sheet.windows > MAX_INSTANCES:
            raise InputError(f"These files hold over {MAX_INSTANCES:,} instances, the limit.")
        if number % _NOTICE_EVERY_PARTS == 0:
            console.notice(f"Read {sheet.windows:,} instances")
    if sheet is None or not sheet.windows:
        raise InputError("No instance has values for four steps in five of every parameter.")

    tally = pl.concat(tallies)
    sheet.labels[hours] = {
        year: _totals(tally.filter(kept=True, year=year), "label")
        for year in _totals(tally.filter(kept=True), "year")
    }
    described = f"{spec.model_dump_json()}{content}"
    sheet.fingerprint = hashlib.sha256(described.encode()).hexdigest()[:16]
    return sheet, _notes(sheet, tally)


def _digests(rows: pl.DataFrame, values: np.ndarray) -> Iterator[int]:
    """One for each instance, of its values and what is known of it."""
    facts = rows.select("harpnum", pl.col("obs_end").dt.epoch("s"), "partition", "goes_class")
    for row, instance in zip(facts.iter_rows(), values, strict=True):
        yield int.from_bytes(hashlib.sha256(repr(row).encode() + instance.tobytes()).digest())


def _totals(tally: pl.DataFrame, column: str) -> dict:
    return dict(tally.drop_nulls(column).group_by(column).agg(pl.sum("len")).sort(column).rows())


def _notes(sheet: DataSheet, tally: pl.DataFrame) -> list[str]:
    def listed(counts: dict) -> str:
        return "; ".join(f"{key}: {count:,}" for key, count in counts.items())

    *_, filled, _, dropped = sheet.losses()
    notes = [f"Each has {len(sheet.spec.parameters)} parameters × {sheet.spec.steps} steps", filled]
    if partitions := _totals(tally.filter(kept=True), "partition"):
        notes.append(f"Instances by partition. {listed(partitions)}")
    if sheet.missing_parameter:
        notes.append(f"{dropped}. By label, {listed(_totals(tally.filter(kept=False), 'label'))}")
    if tally["merged"].any():
        notes.append("Instances given as BC have the label C; their goes_class stays BC.")
    return notes


def _publish(staged: Folder, folder: Folder, sheet: DataSheet) -> None:
    # Without its sheet a half-written dataset cannot load.
    folder.delete(SHEET_FILE)
    parts = staged.files(".parquet")
    for file in parts:
        folder.write_bytes(file, Path(staged.location(file)).read_bytes())
    for file in folder.files(".parquet").keys() - parts.keys():
        if re.fullmatch(PART, file):
            folder.delete(file)
    write_sheet(folder, sheet)
