"""Solar-flare forecasts from SHARP magnetic parameters and flare history."""

from typing import Any


def __getattr__(name: str) -> Any:
    # Resolved on first use, so that the command line starts without polars.
    if name in ("CLASSES", "Dataset", "load_dataset"):
        from flarepipe.dataset import load

        return getattr(load, name)
    raise AttributeError(f"module 'flarepipe' has no attribute {name!r}")
