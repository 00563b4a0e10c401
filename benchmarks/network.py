"""Training the paper's network beside batched PyTorch Geometric, on each device there is."""

import torch
from torch.nn.functional import nll_loss

from benchmarks.geometric import GeometricClassifier, collate, graphs_of
from benchmarks.measuring import HEADER, best_in_turns, print_markdown, row, seconds_of, unmeasured
from flarepipe.network.gcn_lstm import PaperClassifier
from flarepipe.network.loop import LoopConfig, fit

PARAMETERS, BATCH, WINDOWS = 25, 64, 2048


def sample(device):
    """Random walks that share a drift, so that over half of all pairs are edges, as in SHARP."""
    torch.manual_seed(0)
    walks = torch.randn(WINDOWS, PARAMETERS, 60) + 0.5 * torch.randn(WINDOWS, 1, 60)
    return (walks.cumsum(2) / 5).to(device), torch.randint(4, (WINDOWS,), device=device)


def our_epoch(windows, labels):
    model = PaperClassifier(PARAMETERS).to(windows.device)
    return lambda: fit(
        model,
        lambda network, rows: nll_loss(network(windows[rows]), labels[rows]),
        lambda: torch.randperm(WINDOWS),
        LoopConfig(epochs=1, batch_size=BATCH),
    )


def peer_epoch(windows, labels):
    """The peer's graphs are built beforehand. Ours are built in every step."""
    instances = [graphs_of(window) for window in windows]
    model = GeometricClassifier(PARAMETERS).to(windows.device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, weight_decay=1e-3)

    def epoch():
        for rows in torch.randperm(WINDOWS).split(BATCH):
            optimizer.zero_grad()
            loss = nll_loss(model(collate(instances[n] for n in rows.tolist())), labels[rows])
            loss.backward()
            optimizer.step()
        loss.item()  # waits for a GPU, as our loop does

    return epoch


def training_row(what, device, target):
    data = sample(device)
    ours, peer = our_epoch(*data), peer_epoch(*data)
    seconds = best_in_turns(lambda: seconds_of(ours), lambda: seconds_of(peer), rounds=4)
    rates = (f"{WINDOWS / each:,.0f} windows/s" for each in seconds)
    return row(what, *rates, seconds[1] / seconds[0], at_least=target)


def rows():
    what = "Training the paper's network in float32, beside batched PyTorch Geometric"
    yield training_row(what, "cpu", 3)
    what = "The same on a GPU"
    yield training_row(what, "cuda", 5) if torch.cuda.is_available() else unmeasured(what, "no GPU")


if __name__ == "__main__":
    print_markdown(HEADER, rows())
