"""A look over the whole store for files that are cut short, missing, or not flarepipe's."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from itertools import groupby
from typing import NamedTuple

import safetensors

from flarepipe import times
from flarepipe.errors import DamagedFileError
from flarepipe.flares.refresh import catalogue_ledger
from flarepipe.health.report import Health
from flarepipe.model import registry, service
from flarepipe.parameters import SERIES
from flarepipe.settings import Settings
from flarepipe.sharp.fetched import FetchedDays
from flarepipe.sharp.records import stored_months
from flarepipe.store import Folder, Store
from flarepipe.store.kinds import Kind, kinds_in

#: Of files whose paths differ only in a date or a model's id, this many are examined. They are
#: those that changed last, because whatever cuts a file short also changes it.
_EXAMINED = 3
_MODEL_ID = r"\d{8}-[0-9a-f]{8}"
_VARYING = re.compile(rf"{_MODEL_ID}|\d")
_DATA_SUFFIXES = ".parquet", ".json", ".safetensors"
_RECENT_PAGES = timedelta(days=7)


def _files(health: Health, store: Store, settings: Settings) -> None:
    series = defaultdict(list)
    for folder, files in _walk(health, store):
        top, _, below = folder.key.partition("/")
        kinds = kinds_in(folder.key)
        if top == "state" and not kinds:  # no glob reaches into the state
            continue
        if below and (not kinds or (top == store.models.key and _is_copy(store, below))):
            health.warnings.append(_stray(folder, ""))
            continue
        for name, changed_at in files.items():
            if kind := next((kind for kind in kinds if re.fullmatch(kind.name, name)), None):
                pattern = _VARYING.sub("", f"{folder.key}/{name}")
                series[pattern].append(_File(changed_at, name, folder, kind))
            # Users keep files of their own in the top folder and beside the page.
            elif folder.key not in ("", store.site.key) or name.endswith(_DATA_SUFFIXES):
                health.warnings.append(_stray(folder, name))
    for members in series.values():
        members.sort(key=lambda file: (file.changed_at, file.name), reverse=True)
        if _examine(health, members[:_EXAMINED]) or health.thorough:
            _examine(health, members[_EXAMINED:])


class _File(NamedTuple):
    changed_at: float
    name: str
    folder: Folder
    kind: Kind


def _walk(health: Health, store: Store) -> Iterator[tuple[Folder, dict[str, float]]]:
    """All but the folders that can grow by the hour, and the site without its old pages."""
    yield from store.walk(skip=[store.forecasts, store.explanations, store.shadows, store.site])
    since = "" if health.thorough else times.file_stamp(health.checked_at - _RECENT_PAGES)
    yield store.site, dict.fromkeys(store.site.names(since), 0.0)


def _is_copy(store: Store, name: str) -> bool:
    """Whether a folder under models/ is not the model's own. One named as an id is not opened."""
    return not (re.fullmatch(_MODEL_ID, name) or registry.is_model_folder(store, name))


def _examine(health: Health, files: list[_File]) -> bool:
    """Report those that are damaged, and say whether there are any."""
    found = False
    for folder, members in groupby(files, lambda file: file.folder):
        kinds = {file.name: file.kind for file in members}
        for name, fault in _damage(folder, list(kinds)):
            found = True
            if not any(folder.location(name) in text for text in health.problems + health.warnings):
                (health.warnings if kinds[name].dispensable else health.problems).append(fault)
    return found


def _damage(folder: Folder, names: list[str]) -> Iterator[tuple[str, str]]:
    """Each damaged file and its message. A Parquet file that ends as it should is not read."""
    tables = [name for name in names if name.endswith(".parquet")]
    endings = dict(zip(tables, folder.endings(tables, 4), strict=True))
    for name in names:
        try:
            if name.endswith(".json"):
                folder.read(name, json.loads)
            elif name.endswith(".safetensors"):
                folder.read(name, safetensors.deserialize)
            elif name.endswith(".html") and not folder.read(name, _is_whole_page):
                yield name, folder.fault(name, "is cut short")
            elif name in endings and endings[name] != b"PAR1":
                folder.read_table(name)
        except DamagedFileError as error:
            yield name, str(error)


def _is_whole_page(data: bytes) -> bool:
    return data.rstrip().endswith(b"</html>")


def _service_record(health: Health, store: Store, settings: Settings) -> None:
    (folder, name), _ = service.places(store)
    record, copy = service.read_copies(store)
    if copy and not record:
        health.warnings.append(folder.fault(name, "is damaged or missing"))


def _lost_catalogue(health: Health, store: Store, settings: Settings) -> None:
    ledger = catalogue_ledger(store)
    if store.flares.months() and ledger.name not in ledger.state.files():
        health.warnings.append(ledger.state.fault(ledger.name, "is missing"))


def _lost_records(health: Health, store: Store, settings: Settings) -> None:
    for series in SERIES:
        fetched = FetchedDays(store, series)
        for month in sorted(fetched.months() - stored_months(store, series).keys()):
            if any(day.records for day in fetched.of_month(month).values()):
                health.warnings.append(
                    f"{store.sharp(series).location(f'{month}.parquet')} is missing. "
                    f"`flarepipe fetch{' --nrt' * (series == 'nrt')}` for that month restores it."
                )


def _stray(folder: Folder, name: str) -> str:
    return f"{folder.location(name)} is not flarepipe's, and is ignored. Move it out of the store."


CHECKS = (_service_record, _files, _lost_catalogue, _lost_records)
