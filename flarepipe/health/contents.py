"""A look over the whole store for files that are cut short, missing, or not flarepipe's."""

import json
from collections.abc import Iterator
from datetime import timedelta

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
from flarepipe.store.kinds import kind_of, kinds_in

#: Of JSON files kept by the month, only those this recent are read.
_RECENT = timedelta(days=62)
_DATA_SUFFIXES = ".parquet", ".json", ".safetensors"


def _files(health: Health, store: Store, settings: Settings) -> None:
    recent = times.month_name(health.checked_at - _RECENT)
    copies = {*store.models.folders()} - {*registry.model_ids(store)}
    for folder in store.walk():
        top, _, below = folder.key.partition("/")
        known = kinds_in(folder.key) and not (top == store.models.key and below in copies)
        # Forecasts have checks of their own, and no glob reaches into the state.
        if top in (store.forecasts.key, store.explanations.key) or (top == "state" and not known):
            continue
        if below and not known:
            health.warnings += [_stray(folder, "")] * (top != store.site.key)
            continue
        kinds = {name: kind_of(folder.key, name) for name in folder.files()}
        for name, kind in kinds.items():
            # Users keep files of their own in the top folder and beside the page.
            own = folder.key in ("", store.site.key) and not name.endswith(_DATA_SUFFIXES)
            if kind is None and not own:
                health.warnings.append(_stray(folder, name))
        old = {f"{month}.json" for month in folder.months(".json") if month < recent}
        for name, fault in _damage(folder, [n for n in kinds if kinds[n] and n not in old]):
            told = any(folder.location(name) in text for text in health.problems + health.warnings)
            if not told and (kind := kinds[name]):
                (health.warnings if kind.dispensable else health.problems).append(fault)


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
        fetched = store.state("fetched", series).months(".json")
        for month in sorted(fetched.keys() - stored_months(store, series).keys()):
            days = [day.date() for day in times.each_day(*times.month_bounds(month))]
            if any(entry["records"] for entry in FetchedDays(store, series).read(days).values()):
                health.warnings.append(
                    f"{store.sharp(series).location(f'{month}.parquet')} is missing. "
                    f"`flarepipe fetch{' --nrt' * (series == 'nrt')}` for that month restores it."
                )


def _stray(folder: Folder, name: str) -> str:
    return f"{folder.location(name)} is not flarepipe's, and is ignored. Move it out of the store."


CHECKS = (_service_record, _files, _lost_catalogue, _lost_records)
