from dataclasses import replace

import pytest
import torch

from flarepipe.network.forecaster import Forecaster, ForecasterConfig
from flarepipe.network.gcn_lstm import EncoderConfig
from flarepipe.network.levels import LEVELS
from flarepipe.network.loop import LoopConfig, fit, one_thread, predict
from flarepipe.network.ordered import log_loss

NETWORK = ForecasterConfig(
    EncoderConfig(graph_hidden=8, lstm_units=8, pooled_steps=3), 2, True, True, 16, 0.1
)
LOOP = LoopConfig(epochs=4, batch_size=64, learning_rate=1e-2, averaging_epochs=1)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@one_thread()
def trained(config=LOOP, device="cpu", **options):
    """Flares follow the square of a parameter, which the linear path cannot express."""
    torch.manual_seed(0)
    windows = (torch.randn(1024, 5, 1) + 0.1 * torch.randn(1024, 5, 60)).to(device)
    history = torch.randn(1024, 2).to(device)
    history[::5] = torch.nan
    targets = (windows[:, 0, -1].square() > 1).float()[:, None, None].expand(-1, 2, len(LEVELS))
    network = Forecaster(5, 60, 2, 2, NETWORK).to(device)
    progress = fit(
        network,
        lambda model, rows: log_loss(
            model.member_logits(windows[rows], history[rows]), targets[rows]
        ),
        lambda: torch.randperm(1024),
        config,
        **options,
    )
    return predict(network, [windows, history]), progress, targets[:, 0, 0]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_it_learns_ordered_probabilities(device):
    probabilities, _, targets = trained(replace(LOOP, epochs=10), device)
    assert (probabilities.device.type, probabilities.dtype) == (device, torch.float32)
    assert ((probabilities[:, 0, 0] > 0.5) == targets).float().mean() > 0.85
    assert (probabilities.diff(dim=1) >= 0).all()
    assert (probabilities.diff(dim=2) <= 0).all()


def test_a_resumed_run_equals_an_uninterrupted_one_and_another_seed_does_not():
    states = []
    whole, progress, _ = trained(on_epoch=states.append)
    resumed, same_progress, _ = trained(resume=states[1])
    assert torch.equal(resumed, whole)
    assert same_progress == progress
    assert not torch.equal(trained(replace(LOOP, seed=1))[0], whole)


def test_early_stopping_keeps_the_best_epoch():
    losses = iter([3.0, 1.0, 2.0, 2.0, 0.0])
    config = replace(LOOP, epochs=9, patience=2)
    stopped, progress, _ = trained(config, validate=lambda _: next(losses))
    assert (progress.best_epoch, len(progress.train_loss)) == (2, 4)
    assert torch.equal(stopped, trained(replace(LOOP, epochs=2))[0])
