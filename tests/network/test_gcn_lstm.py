"""Like the package that they test, the tests in this folder need only torch and numpy."""

import subprocess
import sys

import numpy as np
import torch

from flarepipe.network.gcn_lstm import PaperClassifier, functional_network


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(weights, name, steps):
    w, u = weights[f"{name}.weight_ih_l0"], weights[f"{name}.weight_hh_l0"]
    bias = weights[f"{name}.bias_ih_l0"] + weights[f"{name}.bias_hh_l0"]
    hidden = cell = np.zeros(128)
    for step in steps:
        i, f, g, o = np.split(w @ step + u @ hidden + bias, 4)
        cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
        hidden = sigmoid(o) * np.tanh(cell)
    return hidden


def paper_equations(weights, instance):
    """One instance, one node and one edge at a time."""
    vectors = []
    for series in np.split(instance, 4, axis=1):
        varying = [v for v in range(len(series)) if np.ptp(series[v]) > 0]
        edges = [{} for _ in series]
        for v in varying:
            for u in varying:
                if u != v and (pearson := np.corrcoef(series[u], series[v])[0, 1]) > 0:
                    edges[v][u] = pearson
        nodes = series
        for layer in "first", "second":
            w, b = (weights[f"encoder.graph.{layer}.{n}.weight"] for n in ("neighbours", "own"))
            means = [
                sum((weight * nodes[u] / len(near) for u, weight in near.items()), 0 * nodes[0])
                for near in edges
            ]
            nodes = [np.maximum(w @ m + b @ h, 0) for m, h in zip(means, nodes, strict=True)]
        vectors.append([*np.mean(nodes, axis=0), *lstm(weights, "encoder.local", series.T)])
    logits = weights["output.weight"] @ lstm(weights, "encoder.across", vectors)
    logits += weights["output.bias"]
    return logits - np.log(np.exp(logits).sum())


def test_the_batched_network_equals_the_papers_equations():
    torch.manual_seed(0)
    network = PaperClassifier(25)
    for weight in network.parameters():  # large enough for every part to show in the output
        weight.data *= 3
    windows = torch.randn(3, 25, 60).cumsum(2) / 3
    windows[0, 4], windows[0, 5], windows[1, 2, :15] = 0.1, 0.7, 0
    weights = {name: value.double().numpy() for name, value in network.state_dict().items()}
    expected = [paper_equations(weights, window) for window in windows.double().numpy()]
    np.testing.assert_allclose(network(windows).detach(), expected, atol=1e-4)
    with torch.inference_mode():
        np.testing.assert_allclose(network(windows), expected, atol=1e-4)


def test_constant_series_correlate_with_nothing():
    series = torch.stack([torch.full((15,), 0.1), torch.full((15,), 0.7), torch.arange(15.0)])
    assert not functional_network(series, signed=True).any()


def test_the_network_needs_only_torch_and_numpy():
    imports = "import sys, torch, numpy; before = set(sys.modules)\n"
    imports += "import flarepipe.network.forecaster, flarepipe.network.loop\n"
    imports += "new = {name.split('.')[0] for name in set(sys.modules) - before}\n"
    imports += "print(*sorted(new - sys.stdlib_module_names - {'torch'}))"
    root = __file__.rpartition("tests")[0]
    result = subprocess.run([sys.executable, "-c", imports], capture_output=True, cwd=root)
    assert result.stdout.split() == [b"flarepipe"]


def test_the_lstms_stay_in_float32_under_mixed_precision():
    model = PaperClassifier(5)
    with torch.autocast("cpu", torch.bfloat16):
        assert model.encoder(torch.randn(3, 5, 60)).dtype == torch.float32
