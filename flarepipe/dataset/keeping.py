"""Updating a named dataset, which keeps its settings until the user changes one."""

from typing import Any

from flarepipe.console import notice
from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.sheet import SHEET_FILE, DataSheet
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.settings import Settings
from flarepipe.sharp.own import require_parameters
from flarepipe.sharp.records import stored_months
from flarepipe.store import Store

_SETTINGS = "settings.json"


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
