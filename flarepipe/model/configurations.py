"""The named configurations that ``train`` accepts."""

from dataclasses import dataclass

from flarepipe.errors import InputError
from flarepipe.network.forecaster import ForecasterConfig
from flarepipe.network.gcn_lstm import PAPER, EncoderConfig
from flarepipe.network.loop import LoopConfig


@dataclass(frozen=True)
class Configuration:
    name: str
    network: ForecasterConfig
    loop: LoopConfig
    signed_log: bool = False
    #: The share of the windows drawn for an epoch. Neighbouring ones differ by an hour only.
    epoch_share: float = 1
    #: How often a window's flare history is hidden in training, as it is for a live patch
    #: that has no number yet.
    hidden_history_share: float = 0
    #: Calibrate the linear path on regions that it was not fitted to.
    calibrated: bool = False
    #: Divided by the number of flaring regions, which is the real size of the sample.
    linear_penalty: float = 0.3


SERVICE = Configuration(
    "service",
    ForecasterConfig(
        EncoderConfig(graph_hidden=16, lstm_units=16, pooled_steps=3),
        members=3,
        linear_path=True,
        flare_history=True,
        head_units=32,
        dropout=0.3,
    ),
    LoopConfig(
        epochs=8,
        batch_size=256,
        learning_rate=3e-3,
        weight_decay=3e-3,
        patience=3,
        averaging_epochs=1,
    ),
    signed_log=True,
    epoch_share=0.25,
    hidden_history_share=0.15,
    calibrated=True,
)
CONFIGURATIONS = {
    "service": SERVICE,
    "paper": Configuration("paper", ForecasterConfig(PAPER), LoopConfig(patience=5)),
}


def configuration_named(name: str) -> Configuration:
    if name not in CONFIGURATIONS:
        raise InputError(f"No configuration is named {name!r}: use {' or '.join(CONFIGURATIONS)}.")
    return CONFIGURATIONS[name]
