"""Solar-flare forecasts from SHARP magnetic parameters and flare history."""

from importlib import import_module
from typing import Any

from flarepipe.version import VERSION

__version__ = VERSION

#: The names for users' own programs, and the module of each.
_EXPORTS = {
    "CLASSES": "dataset.load",
    "Dataset": "dataset.load",
    "load_dataset": "inputs.datasets",
    "load_inputs": "verification.input_tables",
    "folds_by_region": "dataset.splits",
    "folds_by_year": "dataset.splits",
    "Family": "model.family",
    "Run": "model.family",
    "Cases": "inputs.cases",
    "LabelledCases": "inputs.cases",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    # Resolved on first use, so that the command line starts without polars.
    if name not in _EXPORTS:
        raise AttributeError(f"module 'flarepipe' has no attribute {name!r}")
    return getattr(import_module(f"flarepipe.{_EXPORTS[name]}"), name)
