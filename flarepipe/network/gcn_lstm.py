"""The GCN-LSTM of Hamdi, Ahmad and Filali Boubrahimi (AMLTS 2022), batched, with dense graphs."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class EncoderConfig:
    """The defaults are the paper's."""

    sub_windows: int = 4
    graph_hidden: int = 64
    #: 0 leaves the graph branch out.
    graph_embedding: int = 4
    lstm_units: int = 128
    #: Keep negative correlations as edges too.
    signed_edges: bool = False
    #: The first LSTM reads means of this many consecutive steps.
    pooled_steps: int = 1

    def usable_steps(self, steps: int) -> int:
        """The newest steps that divide evenly into sub-windows: all of the usual 60."""
        return steps - steps % (self.sub_windows * self.pooled_steps)


PAPER = EncoderConfig()


def functional_network(series: Tensor, *, signed: bool = False) -> Tensor:
    """Pearson correlations between the rows of ``… × nodes × steps``, as edge weights.

    Only positive correlations are edges unless ``signed``. No node is its own neighbour, and a
    constant series has none.
    """
    # Rounding in the mean would leave a constant series a residue that correlates perfectly with
    # another's. Taking the first value off beforehand makes it exactly zero.
    centred = series - series[..., :1]
    centred = centred - centred.mean(-1, keepdim=True)
    unit = centred * centred.square().sum(-1, keepdim=True).clamp_min_(1e-30).rsqrt_()
    weights = unit @ unit.mT
    weights.diagonal(dim1=-2, dim2=-1).zero_()
    return weights if signed else weights.clamp_min_(0)


class GraphConvolution(nn.Module):
    """``h'_v = ReLU(W · Σ_u w_uv h_u / |N(v)| + B h_v)``, given ``w_uv / |N(v)|`` as a matrix."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.neighbours = nn.Linear(inputs, outputs, bias=False)
        self.own = nn.Linear(inputs, outputs, bias=False)

    def forward(self, nodes: Tensor, adjacency: Tensor) -> Tensor:
        # W commutes with the sum, so the neighbours are summed on the narrower side.
        if self.own.in_features <= self.own.out_features:
            weight = torch.cat([self.neighbours.weight, self.own.weight], 1)
            return (torch.cat([adjacency @ nodes, nodes], -1) @ weight.T).relu_()
        weight = torch.cat([self.neighbours.weight, self.own.weight])
        sent, own = (nodes @ weight.T).chunk(2, -1)
        return torch.baddbmm(own, adjacency, sent).relu_()


class GraphEmbedding(nn.Module):
    def __init__(self, steps: int, config: EncoderConfig) -> None:
        super().__init__()
        self.first = GraphConvolution(steps, config.graph_hidden)
        self.second = GraphConvolution(config.graph_hidden, config.graph_embedding)

    def forward(self, series: Tensor, adjacency: Tensor) -> Tensor:
        return self.second(self.first(series, adjacency), adjacency).mean(1)


@dataclass(frozen=True)
class SubWindows:
    """What the encoder derives from a batch without weights, so an ensemble derives it once."""

    #: (Windows · sub-windows) × parameters × steps.
    series: Tensor
    #: Steps × (windows · sub-windows) × parameters, the order in which an LSTM reads.
    sequence: Tensor
    #: Edge weights divided by each node's number of neighbours; None without a graph branch.
    adjacency: Tensor | None


def cut_sub_windows(windows: Tensor, config: EncoderConfig) -> SubWindows:
    # Correlations of slowly varying series drown in the rounding of half precision.
    with torch.autocast(windows.device.type, enabled=False):
        windows = windows[..., -config.usable_steps(windows.shape[2]) :]
        series = windows.unflatten(2, (config.sub_windows, -1)).transpose(1, 2).flatten(0, 1)
        sequence = series.permute(2, 0, 1).contiguous()
        if config.pooled_steps > 1:
            sequence = sequence.unflatten(0, (-1, config.pooled_steps)).mean(1)
        if not config.graph_embedding:
            return SubWindows(series, sequence, None)
        weights = functional_network(series, signed=config.signed_edges)
        neighbours = weights.sign().abs_().sum(-1, keepdim=True).clamp_min_(1)
        return SubWindows(series, sequence, weights.div_(neighbours))


class GcnLstm(nn.Module):
    """Encodes standardised ``windows × parameters × steps`` as one vector per window."""

    def __init__(self, parameters: int, steps: int, config: EncoderConfig = PAPER) -> None:
        super().__init__()
        self.config = config
        units = config.lstm_units
        if config.graph_embedding:
            self.graph = GraphEmbedding(config.usable_steps(steps) // config.sub_windows, config)
        self.local = nn.LSTM(parameters, units)
        self.across = nn.LSTM(units + config.graph_embedding, units)

    def forward(self, windows: Tensor | SubWindows) -> Tensor:
        # Cut into sub-windows, and build each one's functional network.
        cut = windows if isinstance(windows, SubWindows) else cut_sub_windows(windows, self.config)
        # An LSTM reads each sub-window's steps.
        vectors = _last_hidden(self.local, cut.sequence)
        # Two graph convolutions embed its network; both vectors are joined.
        if cut.adjacency is not None:
            vectors = torch.cat([self.graph(cut.series, cut.adjacency), vectors], -1)
        # A second LSTM reads the sub-windows in order.
        in_order = vectors.unflatten(0, (-1, self.config.sub_windows)).transpose(0, 1)
        return _last_hidden(self.across, in_order)


def _last_hidden(lstm: nn.LSTM, sequence: Tensor) -> Tensor:
    # Autocast can run cuDNN's LSTM in float16 even when asked for bfloat16, and most of these
    # gradients are too small for that.
    with torch.autocast(sequence.device.type, enabled=False):
        return lstm(sequence.to(next(lstm.parameters()).dtype))[1][0][0]


class PaperClassifier(nn.Module):
    """The published network: the encoder, a linear layer and a softmax, as log-probabilities."""

    def __init__(self, parameters: int, steps: int = 60, classes: int = 4) -> None:
        super().__init__()
        self.encoder = GcnLstm(parameters, steps, PAPER)
        self.output = nn.Linear(PAPER.lstm_units, classes)

    def forward(self, windows: Tensor) -> Tensor:
        return self.output(self.encoder(windows)).float().log_softmax(-1)
