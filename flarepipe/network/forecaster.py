"""The region forecaster: a linear path, and an ensemble of GCN-LSTMs that correct it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from flarepipe.network.gcn_lstm import EncoderConfig, GcnLstm, SubWindows, cut_sub_windows
from flarepipe.network.levels import LEVELS
from flarepipe.network.ordered import OrderedLinear, class_probabilities

LAST_HOUR_STEPS = 5
# In standard deviations. A live patch jumps when two merge, and that is no emerging flux.
_LARGEST_CHANGE = 0.25


@dataclass(frozen=True)
class ForecasterConfig:
    encoder: EncoderConfig
    members: int = 1
    linear_path: bool = False
    flare_history: bool = False
    #: Width of a hidden layer that joins the embedding with the summary and the history.
    head_units: int = 0
    dropout: float = 0


def summarise(windows: Tensor) -> Tensor:
    """Each parameter's mean over the last hour, and its last two hours less the four before."""
    sixth = max(windows.shape[2] // 6, 1)
    change = windows[..., -sixth:].mean(2) - windows[..., -3 * sixth : -sixth].mean(2)
    change = change.clamp(-_LARGEST_CHANGE, _LARGEST_CHANGE)
    return torch.cat([windows[..., -LAST_HOUR_STEPS:].mean(2), change], 1)


class Member(nn.Module):
    def __init__(
        self, parameters: int, steps: int, context: int, outputs: int, config: ForecasterConfig
    ) -> None:
        super().__init__()
        self.encoder = GcnLstm(parameters, steps, config.encoder)
        width = config.encoder.lstm_units + context
        hidden: list[nn.Module] = []
        if config.head_units:
            hidden = [nn.Linear(width, config.head_units), nn.SiLU()]
        self.output = nn.Linear(config.head_units or width, outputs)
        self.hidden = nn.Sequential(nn.Dropout(config.dropout), *hidden)

    def forward(self, cut: SubWindows, context: Tensor) -> Tensor:
        return self.output(self.hidden(torch.cat([self.encoder(cut), context], 1)))


class Forecaster(nn.Module):
    """Takes standardised windows and flare history, whose rows are NaN where it is unknown."""

    def __init__(
        self, parameters: int, steps: int, history: int, horizons: int, config: ForecasterConfig
    ) -> None:
        super().__init__()
        self.config = config
        summary = 2 * parameters * config.linear_path
        self.with_history = OrderedLinear(summary + history * config.flare_history, horizons)
        self.without_history = OrderedLinear(summary, horizons)
        context = len(self.with_history.index) + config.flare_history
        self.members = nn.ModuleList(
            Member(parameters, steps, context, horizons * len(LEVELS), config)
            for _ in range(config.members)
        )
        if config.linear_path:  # training then starts from the linear path's own forecast
            for name, weight in self.members.named_parameters():
                if ".output." in name:
                    nn.init.zeros_(weight)

    def linear_inputs(self, windows: Tensor, history: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs of the linear path without history, and with it."""
        summary = summarise(windows) if self.config.linear_path else history[:, :0]
        return summary, torch.cat([summary, history], 1) if self.config.flare_history else summary

    def member_logits(self, windows: Tensor, history: Tensor) -> Tensor:
        """Members × windows × horizons × levels."""
        summary, joined = self.linear_inputs(windows, history)
        logits = self.with_history(joined)
        unknown = logits[:, :1, 0].isnan()
        logits = self.without_history(summary).where(unknown[..., None], logits)
        if not self.members:
            return logits[None]
        context = self.with_history.standardise(joined).nan_to_num(0, 0, 0)
        if self.config.flare_history:
            context = torch.cat([context, unknown], 1)
        cut = cut_sub_windows(windows, self.config.encoder)
        corrections = torch.stack([member(cut, context) for member in self.members])
        return logits + corrections.unflatten(2, logits.shape[1:])

    def forward(self, windows: Tensor, history: Tensor) -> Tensor:
        """Probabilities: windows × horizons × (C, M, X)."""
        return class_probabilities(self.member_logits(windows, history)).mean(0)
