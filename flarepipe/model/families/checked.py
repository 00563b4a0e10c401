"""A family from another package, held to the interface before anything relies on it."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from flarepipe.errors import InputError
from flarepipe.inputs.cases import Cases, LabelledCases
from flarepipe.model.card import Design
from flarepipe.model.family import Arrays, Family, Run
from flarepipe.network.loop import Progress

C = TypeVar("C", bound=Cases)

#: What a family may see of the rows that it forecasts. A dataset's rows also hold their labels.
_KNOWN_COLUMNS = ("issue_time", "series", "harpnum", "noaa_ars", "latitude", "longitude")
_ROUNDING, _SAME_FORECAST = 1e-6, 1e-3
_TRIED_CASES = 200


def checked(kind: type[Family]) -> type[Family]:
    attributes = {"kind": kind, "defaults": kind.defaults, "signed_log": kind.signed_log}
    return type(kind.__name__, (_Checked,), attributes)


class _Checked(Family):
    kind: type[Family]

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self._inner = self.kind(design)

    def fit(self, cases: LabelledCases, run: Run) -> Progress | None:
        held_back = run.held_back and _read_only(run.held_back)
        progress = self._inner.fit(_read_only(cases), replace(run, held_back=held_back))
        tried = cases.thinned(_TRIED_CASES)
        fitted, saved = self.predict(tried), self.save()
        self._inner = self.kind(self.design)
        self.load(saved)
        if np.abs(self.predict(tried) - fitted).max() > _SAME_FORECAST:
            raise self._fault("gives other forecasts once it is saved and loaded")
        # A family that ends with `return self`, as scikit-learn's do, has no epochs to report.
        return progress if isinstance(progress, Progress) else None

    def predict(self, cases: Cases) -> np.ndarray:
        shape = len(cases), len(self.periods), 3
        if not len(cases):
            return np.empty(shape, np.float32)
        found = np.asarray(self._inner.predict(_unlabelled(cases)), np.float32)
        if found.shape != shape:
            raise self._fault(
                f"gave the shape {found.shape} for cases × periods × classes, {shape}"
            )
        if (wrong := ~(np.abs(found - 0.5) <= 0.5 + _ROUNDING)).any():
            raise self._fault(f"gave {found[wrong][0]}, which is no probability from 0 to 1")
        if (np.diff(found, axis=2) > _ROUNDING).any():
            raise self._fault(
                "made a stronger class more likely than a weaker. The order is C, M, X"
            )
        if (np.diff(found, axis=1) < -_ROUNDING).any():
            raise self._fault("made a flare less likely in a longer period than in a shorter")
        return np.maximum.accumulate(np.minimum.accumulate(found.clip(0, 1), axis=2), axis=1)

    def explain(self, cases: Cases) -> list[dict[str, float]]:
        if self.kind.explain is Family.explain:
            return super().explain(cases)
        found = self._inner.explain(_unlabelled(cases))
        explained = [{str(name): float(f) for name, f in case.items()} for case in found]
        factors = (factor for case in explained for factor in case.values())
        if len(explained) != len(cases) or not all(0 < factor < np.inf for factor in factors):
            raise self._fault("must explain each case by factors that are finite and above 0")
        return explained

    def save(self) -> Arrays:
        arrays = {name: np.array(values, order="C") for name, values in self._inner.save().items()}
        for name, values in arrays.items():
            if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
                raise self._fault(f"saved {name!r}, which is no array of finite numbers")
        return arrays

    def load(self, arrays: Arrays) -> None:
        self._inner.load(arrays)

    def _fault(self, words: str) -> InputError:
        return InputError(f"The family {self.design.family!r} {words}.")


def _read_only(cases: C) -> C:
    """The baselines and the next fit read the same windows. Shared ones are built for each use."""
    if not isinstance(cases.stored_windows, np.ndarray):
        return cases
    windows = cases.stored_windows.view()
    windows.flags.writeable = False
    return replace(cases, stored_windows=windows)


def _unlabelled(cases: Cases) -> Cases:
    rows = cases.rows.select(name for name in _KNOWN_COLUMNS if name in cases.rows)
    return _read_only(Cases(rows, cases.stored_windows, cases.features))
