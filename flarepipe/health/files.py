"""Whether the model, the forecasts, the site and all other files are there and whole."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import groupby
from typing import NamedTuple

import safetensors

from flarepipe import times
from flarepipe.alerts import forecast_problems
from flarepipe.errors import DamagedFileError, noting_failure
from flarepipe.flares.refresh import catalogue_ledger
from flarepipe.forecast.archive import PUBLISHED, issued_files, latest_forecast
from flarepipe.forecast.census import take_census
from flarepipe.health.report import OVERDUE_AFTER, Forecast, Health, Model
from flarepipe.model import registry, service
from flarepipe.model.registry import card_in_service, check_weights
from flarepipe.parameters import SERIES
from flarepipe.settings import Settings
from flarepipe.shadows import roster
from flarepipe.sharp.fetched import FetchedDays
from flarepipe.sharp.records import stored_months
from flarepipe.store import Folder, Store
from flarepipe.store.kinds import Kind, kinds_in
from flarepipe.swpc.regions import read_swpc_regions

#: A week has 170 hourly issues, and each is a request to S3.
_READERS = 8
_SITE_FILES = {"index.html", "latest.parquet", "latest.json", "scoreboard.json"}

#: Of files whose paths differ only in a date or a model's id, this many are examined. They are
#: those that changed last, because whatever cuts a file short also changes it.
_EXAMINED = 3
_MODEL_ID = r"\d{8}-[0-9a-f]{8}"
_VARYING = re.compile(rf"{_MODEL_ID}|\d")
_DATA_SUFFIXES = ".parquet", ".json", ".safetensors"
_RECENT_PAGES = timedelta(days=7)


def _swpc_regions(health: Health, store: Store, settings: Settings) -> None:
    """Each fetch adds to the files of the 30 days that SWPC serves."""
    now = health.checked_at
    read_swpc_regions(store, now - timedelta(days=31), now, faults=health.problems)


def _model(health: Health, store: Store, settings: Settings) -> None:
    card = card_in_service(store, settings.flux_scale)
    health.model = Model(id=card.id, trained_until=card.train_end, flux_scale=card.spec.flux_scale)
    check_weights(store, card)


def _last_forecast(health: Health, store: Store, settings: Settings) -> None:
    if (forecast := latest_forecast(store)) is None:
        health.problems.append("No forecast has been issued.")
        return
    row = forecast.filter(scope="full_disk").row(0, named=True)
    health.last_forecast = Forecast(issued=health.age(row["issue_time"]), **row)
    if health.checked_at - row["issue_time"] > OVERDUE_AFTER:
        health.problems.append("The last forecast has expired.")
    else:
        health.problems += forecast_problems(forecast)
        _site(health, store)


def _site(health: Health, store: Store) -> None:
    published = PUBLISHED.read(store)
    if lacking := ", ".join(sorted(_SITE_FILES - {*store.site.names(after="a")})):
        health.problems.append(
            f"{store.site.location()} lacks files ({lacking}). Run `flarepipe publish`."
        )
    elif published and health.checked_at - published > OVERDUE_AFTER:
        health.problems.append("The page shows an expired forecast. Run `flarepipe publish`.")


def _earlier_forecasts(health: Health, store: Store, settings: Settings) -> None:
    for name in take_census(store, complete=health.thorough).strays:
        health.warnings.append(f"{store.forecasts.location(name)} is no issued forecast. Move it.")
    # The page shows a week of them, and cannot be written while one is damaged.
    since = None if health.thorough else health.checked_at - timedelta(days=7) - OVERDUE_AFTER

    def fault(name: str) -> str | None:
        try:
            store.forecasts.read_table(name)
        except DamagedFileError as error:
            return str(error)
        return None

    with ThreadPoolExecutor(_READERS) as pool:
        faults = filter(None, pool.map(fault, issued_files(store, since)))
        health.problems += [text for text in faults if text not in health.problems]


def _shadows(health: Health, store: Store, settings: Settings) -> None:
    """Only warnings, since no shadow bears on the real forecast."""
    with noting_failure(health.warnings, DamagedFileError):
        health.warnings += roster.failures(store)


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


CHECKS = (
    *(_swpc_regions, _model, _last_forecast, _earlier_forecasts, _shadows),
    *(_service_record, _files, _lost_catalogue, _lost_records),
)
