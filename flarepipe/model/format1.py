"""Reading the cards and weights of store format 1."""

from typing import Any

import numpy as np

from flarepipe.inputs.history import feature_names

_PREFIXES = {"network": "region", "logistic": "baseline.plain", "logistic_history": "baseline"}


def upgrade_card(stored: dict[str, Any]) -> dict[str, Any]:
    """Add what such a card left unsaid."""
    hours = stored.get("spec", {}).get("horizons_hours", ())
    periods = [{"start_hours": 0, "end_hours": end} for end in hours]
    history = feature_names("flares", (12, 48, 200))
    return stored | {
        "format": 1,
        "code_version": "0.1.0",
        "family": stored.get("configuration", {}).get("name"),
        "periods": {"region": periods, "full_disk": periods},
        "region_features": history,
        "fallback_features": history,
        "sun_features": feature_names("c1_flares", (12, 72, 650)),
        "regions_id": stored.get("id"),
        "regions_trained": [(stored.get("train_start"), stored.get("train_end"))],
        "trial_has_disk": stored.get("trial_has_disk", False),
        "delays": {"flare_minutes": 120},
    }


def upgrade_weights(stored: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    named = ((key.partition("."), array) for key, array in stored.items())
    return {f"{_PREFIXES.get(part, part)}.{rest}": array for (part, _, rest), array in named}
