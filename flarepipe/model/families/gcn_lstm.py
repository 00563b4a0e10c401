"""The families built on the GCN-LSTM: the model in service, and the network as published."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import TypeAdapter
from torch import Tensor

from flarepipe.dataset.splits import region_groups
from flarepipe.errors import InputError
from flarepipe.inputs.cases import Cases, LabelledCases
from flarepipe.inputs.features import as_matrix
from flarepipe.model.card import Design
from flarepipe.model.family import (
    Arrays,
    Family,
    Run,
    arrays_of,
    fit_on_regions,
    load_into,
    one_in_three_hours,
)
from flarepipe.network.forecaster import Forecaster, ForecasterConfig
from flarepipe.network.gcn_lstm import PAPER, EncoderConfig
from flarepipe.network.loop import LoopConfig, Progress, fit, one_thread
from flarepipe.network.ordered import log_loss


@dataclass(frozen=True)
class Options:
    network: ForecasterConfig
    loop: LoopConfig
    #: The share of the windows drawn for an epoch. Neighbouring ones differ by an hour only.
    epoch_share: float = 1
    #: How often a window's flare history is hidden in training, as it is for a live patch
    #: that has no number yet.
    hidden_history_share: float = 0
    #: Calibrate the linear path on regions that it was not fitted to.
    calibrated: bool = False


SERVICE = Options(
    ForecasterConfig(
        EncoderConfig(graph_hidden=16, lstm_units=16, pooled_steps=3),
        linear_path=True,
        flare_history=True,
        head_units=32,
        dropout=0.3,
    ),
    LoopConfig(8, 256, learning_rate=3e-3, weight_decay=3e-3, patience=2, averaging_epochs=1),
    epoch_share=0.15,
    hidden_history_share=0.15,
    calibrated=True,
)


class ServiceNetwork(Family):
    """A linear path, and a small GCN-LSTM that corrects it."""

    defaults: ClassVar[dict[str, Any]] = asdict(SERVICE)

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.options = TypeAdapter(Options).validate_python(design.configuration)
        if not self.options.network.encoder.usable_steps(design.spec.steps):
            hours = design.spec.observation_hours
            raise InputError(f"Windows of {hours} h are too short for the network.")
        self.network = self._new_network()

    def fit(self, cases: LabelledCases, run: Run) -> Progress | None:
        options = self.options
        torch.manual_seed(run.seed)
        self.network = network = self._new_network().to(run.device)

        def batch_loss(_: torch.nn.Module, rows: Tensor) -> Tensor:
            batch = cases.take(rows.cpu().numpy())
            windows, history = self._tensors(batch)
            hidden = torch.rand(len(rows), 1, device=run.device) < options.hidden_history_share
            logits = network.member_logits(windows, history.masked_fill(hidden, torch.nan))
            return log_loss(logits, torch.from_numpy(batch.levels).to(run.device))

        def held_back_loss(averaged: torch.nn.Module) -> float:
            held_back = one_in_three_hours(run.held_back or cases, self.design)
            logits = self._forward(averaged, held_back).logit(1e-7)
            return log_loss(logits, torch.from_numpy(held_back.targets)).item()

        # A small dataset is seen whole, or an epoch would be a handful of steps.
        drawn = max(int(len(cases) * options.epoch_share), 4096)
        progress = None
        with one_thread() if options.network.encoder.lstm_units <= 32 else nullcontext():
            self._fit_linear_path(cases)
            if options.network.members:
                progress = fit(
                    network,
                    batch_loss,
                    lambda: torch.randperm(len(cases))[:drawn],
                    replace(options.loop, seed=run.seed, epochs=run.epochs or options.loop.epochs),
                    validate=held_back_loss if run.held_back else None,
                    resume=run.resume,
                    on_epoch=run.on_epoch,
                )
        network.cpu().eval()
        return progress

    @one_thread()
    def predict(self, cases: Cases) -> np.ndarray:
        return self._forward(self.network, cases).numpy()

    def save(self) -> Arrays:
        return arrays_of(self.network)

    def load(self, arrays: Arrays) -> None:
        load_into(self.network, arrays)

    def _new_network(self) -> Forecaster:
        spec, features = self.design.spec, len(self.design.region_features)
        sizes = len(spec.parameters), spec.steps, features, len(self.periods)
        return Forecaster(*sizes, self.options.network)

    def _fit_linear_path(self, cases: LabelledCases) -> None:
        sample = one_in_three_hours(cases, self.design)
        inputs = [self.network.linear_inputs(*self._tensors(batch)) for batch in sample.batches()]
        regions = region_groups(sample.rows)
        paths = self.network.without_history, self.network.with_history
        for path, parts in zip(paths, zip(*inputs, strict=True), strict=True):
            fit_on_regions(
                path, torch.cat(parts), sample.levels, regions, calibrated=self.options.calibrated
            )

    @torch.no_grad()
    def _forward(self, network: torch.nn.Module, cases: Cases) -> Tensor:
        return torch.cat([network(*self._tensors(batch)).cpu() for batch in cases.batches()])

    def _tensors(self, batch: Cases) -> tuple[Tensor, Tensor]:
        """Scaled windows and features on the network's device. The batch's windows are spent."""
        device = self.network.with_history.index.device
        windows = self.design.scaling.apply(batch.windows)
        features = as_matrix(batch.features, self.design.region_features)
        return torch.from_numpy(windows).to(device), torch.from_numpy(features).to(device)


class PaperNetwork(ServiceNetwork):
    """The published network alone, on plain z-scores and with its optimiser."""

    defaults: ClassVar[dict[str, Any]] = asdict(
        Options(ForecasterConfig(PAPER), LoopConfig(patience=5))
    )
    signed_log: ClassVar[bool] = False
