"""The paper's network beside PyTorch Geometric. Our side needs only torch and numpy.

python -m benchmarks.network [cuda]
"""

import sys
from importlib.util import find_spec

import torch
from torch.nn.functional import nll_loss

from benchmarks.measuring import (
    best_seconds,
    in_own_process,
    print_markdown,
    start_clean_parent,
    verdict,
)
from flarepipe.network.gcn_lstm import PaperClassifier
from flarepipe.network.loop import LoopConfig, fit, predict

PARAMETERS, BATCH, WINDOWS = 25, 64, 4096
TRAINING_FLOP_PER_WINDOW = 32e6
HEADER = ["Stage", "Ours", "Peer", "Ratio", "Target", "Peak MB, ours / peer"]


def sample(count, device):
    """Random walks that share a drift, so that over half of all pairs are edges, as in SHARP."""
    torch.manual_seed(0)
    walks = torch.randn(count, PARAMETERS, 60) + 0.5 * torch.randn(count, 1, 60)
    return (walks.cumsum(2) / 5).to(device), torch.randint(4, (count,), device=device)


def rate(count, action, device):
    def finished():
        action()
        if device == "cuda":
            torch.cuda.synchronize()

    return count / best_seconds(finished)


def our_training(device):
    windows, labels = sample(WINDOWS, device)
    model = PaperClassifier(PARAMETERS).to(device)

    def epoch():
        fit(
            model,
            lambda network, rows: nll_loss(network(windows[rows]), labels[rows]),
            lambda: torch.randperm(WINDOWS),
            LoopConfig(epochs=1, batch_size=BATCH),
        )

    return rate(WINDOWS, epoch, device)


def our_inference(device):
    windows, _ = sample(WINDOWS, device)
    model = PaperClassifier(PARAMETERS).to(device).eval()
    return rate(WINDOWS, lambda: predict(model, [windows]), device)


def peer_training(device, batch):
    from benchmarks.geometric import GeometricClassifier, collate, graphs_of

    count = min(WINDOWS, 128 * batch)
    windows, labels = sample(count, device)
    instances = [graphs_of(window) for window in windows]
    model = GeometricClassifier(PARAMETERS).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, weight_decay=1e-3)

    def epoch():
        for rows in torch.randperm(count).split(batch):
            chosen = [instances[row] for row in rows.tolist()]
            optimizer.zero_grad()
            nll_loss(model(collate(chosen) if batch > 1 else chosen[0]), labels[rows]).backward()
            optimizer.step()

    return rate(count, epoch, device)


def peer_inference(device):
    """From windows to probabilities, like ours: new windows have no graphs yet."""
    from benchmarks.geometric import GeometricClassifier, collate, graphs_of

    windows, _ = sample(WINDOWS // 4, device)
    model = GeometricClassifier(PARAMETERS).to(device).eval()

    @torch.inference_mode()
    def run():
        for part in windows.split(BATCH):
            model(collate(map(graphs_of, part)))

    return rate(len(windows), run, device)


def matrix_product_flops(device):
    square = torch.randn(2048, 2048, device=device)
    return rate(5 * 2 * 2048**3, lambda: [square @ square for _ in range(5)], device)


def rows(device):
    training, inference = (
        in_own_process(our_training, device),
        in_own_process(our_inference, device),
    )
    cases = [(f"Training, {device}, beside batched", training, (peer_training, BATCH), 5)]
    if device == "cpu":
        cases = [
            ("Training, beside batched", training, (peer_training, BATCH), 4),
            ("Training, beside one instance a step", training, (peer_training, 1), 100),
            ("Inference, beside batched", inference, (peer_inference,), 4),
        ]
    table = []
    for name, ours, (function, *arguments), target in cases:
        cells = ["PyTorch Geometric is not installed", "", "", f"{ours.peak_mb:.0f}"]
        if find_spec("torch_geometric"):
            peer = in_own_process(function, device, *arguments)
            ratio = ours.value / peer.value
            cells = [
                f"{peer.value:,.0f} /s",
                f"{ratio:.1f}",
                f"{target}: {verdict(ratio >= target)}",
                f"{ours.peak_mb:.0f} / {peer.peak_mb:.0f}",
            ]
        table.append([name, f"{ours.value:,.0f} /s", *cells])
    peak = in_own_process(matrix_product_flops, device).value
    used = training.value * TRAINING_FLOP_PER_WINDOW
    title = f"Training, share of the float32 matrix-product rate, {device}"
    flops = f"{used / 1e9:,.0f} GFLOP/s", f"{peak / 1e9:,.0f} GFLOP/s"
    return [*table, [title, *flops, f"{used / peak:.0%}", "", ""]]


if __name__ == "__main__":
    start_clean_parent()
    print_markdown(HEADER, rows(sys.argv[1] if sys.argv[1:] else "cpu"))
