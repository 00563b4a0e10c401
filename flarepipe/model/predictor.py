"""A whole model: its family for regions with a window, its fallback, and its full disk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np
import polars as pl
import safetensors.numpy
import torch
from scipy.special import logit

from flarepipe.flares.catalogue import Catalogue
from flarepipe.inputs.cases import Cases
from flarepipe.inputs.features import as_matrix
from flarepipe.inputs.gather import Inputs, gather, in_batches
from flarepipe.model import format1, registry
from flarepipe.model.card import Card, Design
from flarepipe.model.disk import FullDisk, region_rates
from flarepipe.model.families import LogisticWithHistory, family_named
from flarepipe.model.family import (
    HISTORY_DRIVER,
    Arrays,
    Probabilities,
    arrays_of,
    load_into,
    under,
)
from flarepipe.model.format1_disk import Format1Disk
from flarepipe.network.ordered import OrderedLinear, class_probabilities
from flarepipe.store import Store


@dataclass(frozen=True)
class Prediction:
    regions: Probabilities
    disk: Probabilities


class Predictor:
    def __init__(self, design: Design) -> None:
        self.design = design
        self.family = family_named(design.family)(design)
        self.baseline = LogisticWithHistory(design)
        periods = len(design.periods["region"])
        self.from_history = OrderedLinear(len(design.fallback_features), periods)
        is_format1 = isinstance(design, Card) and design.whole_sun is None
        self.disk = Format1Disk(design) if is_format1 else FullDisk(design)

    @classmethod
    def load(cls, store: Store, card: Card, weights: str = registry.WEIGHTS) -> Self:
        registry.check_family(card)
        arrays = registry.read_weights(store, card, weights, safetensors.numpy.load)
        arrays = format1.upgrade_weights(arrays) if card.format == 1 else arrays
        predictor = cls(card)
        predictor.family.load(under("region", arrays))
        predictor.baseline.load(under("baseline", arrays))
        load_into(predictor.from_history, under("from_history", arrays))
        load_into(predictor.disk, under("disk", arrays))
        return predictor

    def arrays(self) -> Arrays:
        parts = {
            "region": self.family.save(),
            "baseline": self.baseline.save(),
            "from_history": arrays_of(self.from_history),
            "disk": arrays_of(self.disk),
        }
        return {f"{part}.{k}": a for part, arrays in parts.items() for k, a in arrays.items()}

    def gather(
        self, store: Store, issue_times: Sequence[datetime], catalogue: Catalogue
    ) -> Iterator[Inputs]:
        """This model's inputs for ascending issue times, in batches."""
        spec, delays, with_records = self.design.spec, self.design.delays, self.design.reads_records
        for batch in in_batches(issue_times):
            yield gather(store, spec, batch, catalogue, delays, with_records=with_records)

    def predict(self, inputs: Inputs) -> Prediction:
        regions = self.predict_regions(inputs)
        return Prediction(regions, self.disk.predict(inputs, regions))

    def predict_regions(self, inputs: Inputs) -> Probabilities:
        """The family where there is a window, and flare history alone elsewhere."""
        history = torch.from_numpy(as_matrix(inputs.region_features, self.design.fallback_features))
        values = class_probabilities(self.from_history(history)).numpy()
        if cases := inputs.cases:
            found = self.family.predict(cases)
            # A history that began with the patch's number may lack flares, but never has too many.
            if len(partial := np.flatnonzero(cases.rows["newly_numbered"])):
                without = self.family.predict(without_history(cases.take(partial)))
                found[partial] = np.maximum(found[partial], without)
            values[inputs.has_window] = found
        regions = Probabilities(self.design.periods["region"], values)
        if isinstance(self.disk, FullDisk):
            regions = self.disk.with_fallbacks_bounded(inputs, regions)
        return replace(regions, values=_in_order(regions.values))

    def explain(self, cases: Cases) -> list[dict[str, float]]:
        """The family's factors. A patch whose history may be incomplete can have one more."""
        explained = self.family.explain(cases)
        periods = self.family.periods
        known, unknown = (
            logit(Probabilities(periods, self.family.predict(given)).headline("m").astype(float))
            for given in (cases, without_history(cases))
        )
        states = cases.rows.select("has_history", "newly_numbered").rows()
        for drivers, (has_history, is_new), rise in zip(
            explained, states, unknown - known, strict=True
        ):
            if not has_history:
                drivers.pop(HISTORY_DRIVER, None)
            elif is_new and rise > 0:
                drivers["Flares before it had a number"] = float(np.exp(rise))
        return explained

    def predict_baselines(self, inputs: Inputs, regions: Probabilities) -> dict[str, Prediction]:
        """Logistic regression without flare history and with it, for regions with a window.

        For the full disk, the first is ``1 - Π(1 - p)`` over those regions, and the second a
        regression on whole-Sun flare history alone. ``without_swpc`` is the model itself,
        given its ``regions``, had SWPC's forecast not been an input.
        """
        periods = self.design.periods["region"]
        values = np.full((2, inputs.regions.height, len(periods), 3), np.nan, np.float32)
        for rows, family in zip(values, (self.baseline.plain, self.baseline), strict=True):
            if inputs.cases:
                rows[inputs.has_window] = family.predict(inputs.cases)
        plain, informed = (Probabilities(periods, rows) for rows in values)
        product = -np.expm1(-region_rates(inputs, plain)[0].values)
        product[inputs.issues["fallback"].is_not_null().to_numpy()] = np.nan
        by_history = self.disk.predict(inputs, None, without=("radio_", "swpc_"))
        unaided = self.disk.predict(inputs, regions, without=("swpc_",))
        return {
            "logistic": Prediction(plain, Probabilities(periods, product)),
            "logistic_history": Prediction(informed, by_history),
            "without_swpc": Prediction(regions, unaided),
        }


def _in_order(values: np.ndarray) -> np.ndarray:
    """Rising with the period and falling with the class, which not every family sees to itself."""
    ordered = np.fmin.accumulate(np.fmax.accumulate(values, axis=1), axis=2)
    return np.where(np.isnan(values), np.nan, ordered)


def without_history(cases: Cases) -> Cases:
    return replace(cases, features=cases.features.with_columns(pl.col("^flares_.*$") * np.nan))
