"""Digests of all that a model follows from, so that the same id means the same model."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from flarepipe.frames import epoch_seconds
from flarepipe.inputs.examples import Examples
from flarepipe.model.card import Design
from flarepipe.store import Store
from flarepipe.training.past import past_issues

_PACKAGE = Path(__file__).parents[1]


def regions_digest(examples: Examples, design: Design, seed: int) -> str:
    """Of what the region weights follow from: the code, the design and the examples."""
    code = (path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    settings = f"{design.model_dump_json()}{seed}{examples.sheet.fingerprint}"
    cases = examples.labelled
    arrays = epoch_seconds(cases.rows["obs_end"]), cases.features.to_numpy(), cases.levels
    return _digest([*code, settings, *arrays])


def model_id(store: Store, examples: Examples, regions: str, live_ratios: dict[str, float]) -> str:
    """The last training day, and a digest of ``regions`` and all else that training reads.

    It digests the inputs themselves, as the files' stamps also change with what no model reads.
    """

    def parts() -> Iterator[str | np.ndarray]:
        yield f"{regions}{live_ratios}"
        for past in past_issues(store, examples):
            inputs = past.inputs
            yield from (inputs.issues.write_json(), inputs.regions.write_json())
            yield from (inputs.windows, inputs.region_features.to_numpy())
            yield from (inputs.sun_features.to_numpy(), past.disk_targets, past.region_targets)

    return f"{examples.end:%Y%m%d}-{_digest(parts())}"


def _digest(parts: Iterable[bytes | str | np.ndarray]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        digest.update(data if isinstance(data, bytes) else data.tobytes())
    return digest.hexdigest()[:8]
