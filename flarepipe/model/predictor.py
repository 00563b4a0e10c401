"""A model's weights, and the probabilities that they give for a set of inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.torch
import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from flarepipe.dataset.spec import DatasetSpec
from flarepipe.forecast.inputs import Inputs
from flarepipe.model import registry
from flarepipe.model.baselines import Logistic, last_hour_means
from flarepipe.model.card import Card
from flarepipe.model.disk import FullDisk, disk_features, riskiest_region, summed_rates
from flarepipe.model.history import REGION_FEATURES
from flarepipe.model.scaling import Scaling
from flarepipe.network.forecaster import Forecaster, ForecasterConfig
from flarepipe.network.loop import one_thread, predict
from flarepipe.network.ordered import OrderedLinear, class_probabilities
from flarepipe.store import Store


@dataclass(frozen=True)
class Prediction:
    """Probabilities as rows × horizons × (C, M, X), NaN where nothing can be said."""

    regions: np.ndarray
    disk: np.ndarray


class Predictor(nn.Module):
    def __init__(
        self,
        spec: DatasetSpec,
        network: ForecasterConfig,
        scaling: Scaling,
        baseline_scaling: Scaling,
    ) -> None:
        super().__init__()
        self.spec, self.scaling, self.baseline_scaling = spec, scaling, baseline_scaling
        parameters, horizons = len(spec.parameters), len(spec.horizons_hours)
        self.network = Forecaster(parameters, spec.steps, REGION_FEATURES, horizons, network)
        self.from_history = OrderedLinear(REGION_FEATURES, horizons)
        self.disk = FullDisk(horizons)
        self.logistic = Logistic(parameters, horizons)
        self.logistic_history = Logistic(parameters + REGION_FEATURES, horizons)

    @classmethod
    def load(cls, store: Store, card: Card, weights: str = registry.WEIGHTS) -> Self:
        network = TypeAdapter(ForecasterConfig).validate_python(card.configuration["network"])
        predictor = cls(card.spec, network, card.scaling, card.baseline_scaling)
        tensors = registry.read_weights(store, card, weights, safetensors.torch.load)
        predictor.load_state_dict(tensors)
        return predictor.eval()

    def to_bytes(self) -> bytes:
        return pack_tensors(self.state_dict())

    @torch.no_grad()
    @one_thread()
    def predict(self, inputs: Inputs) -> Prediction:
        regions = self.predict_regions(inputs)
        disk = self.disk(disk_features(inputs, regions), riskiest_region(inputs, regions))
        return Prediction(regions, disk.numpy())

    @torch.no_grad()
    @one_thread()
    def predict_regions(self, inputs: Inputs) -> np.ndarray:
        """The network where there is a window, and flare history alone elsewhere."""
        history = torch.from_numpy(inputs.region_history)
        probabilities = class_probabilities(self.from_history(history))
        if len(inputs.windows):
            rows = torch.tensor(inputs.has_window)
            windows = torch.from_numpy(self.scaling.apply(inputs.windows.copy()))
            found = predict(self.network, [windows, history[rows]])
            # A history that began with the patch's number may lack flares, but never has too many.
            if (partial := torch.tensor(inputs.regions["newly_numbered"].to_numpy())[rows]).any():
                hidden = torch.full_like(history[rows][partial], torch.nan)
                without = predict(self.network, [windows[partial], hidden])
                found = found.index_put((partial,), found[partial].maximum(without))
            probabilities[rows] = found
        return probabilities.numpy()

    @torch.no_grad()
    @one_thread()
    def predict_baselines(self, inputs: Inputs) -> dict[str, Prediction]:
        """Logistic regression without flare history and with it, for regions with a window.

        For the full disk, the first is ``1 - Π(1 - p)`` over those regions, and the second a
        regression on whole-Sun flare history alone.
        """
        last_hour = torch.from_numpy(last_hour_means(inputs.windows, self.baseline_scaling))
        history = torch.from_numpy(inputs.region_history[inputs.has_window])
        plain = self.logistic(last_hour)
        informed = self.logistic_history(torch.cat([last_hour, history], 1))
        regions = np.full((2, inputs.regions.height, *plain.shape[1:]), np.nan, np.float32)
        regions[:, inputs.has_window] = torch.stack([plain, informed.where(informed >= 0, plain)])
        product = -np.expm1(-summed_rates(inputs, regions[0]))
        product[inputs.issues["fallback"].is_not_null().to_numpy()] = np.nan
        whole_sun = class_probabilities(
            self.disk.from_history(torch.from_numpy(inputs.sun_history))
        )
        return {
            "logistic": Prediction(regions[0], product),
            "logistic_history": Prediction(regions[1], whole_sun.numpy()),
        }


def pack_tensors(tensors: dict[str, Tensor]) -> bytes:
    return safetensors.torch.save({k: v.detach().cpu().clone() for k, v in tensors.items()})
