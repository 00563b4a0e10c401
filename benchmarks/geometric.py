"""The paper's network in PyTorch Geometric, as the peer of the dense one."""

import torch
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GraphConv, global_mean_pool

from flarepipe.network.gcn_lstm import functional_network


def graphs_of(window):
    """A window's four functional networks. A training run builds these once, beforehand."""
    graphs = []
    for series in window.chunk(4, dim=1):
        weights = functional_network(series)
        edges = weights.nonzero().T
        graphs.append(Data(x=series, edge_index=edges, edge_weight=weights[edges[0], edges[1]]))
    return graphs


def collate(instances):
    return Batch.from_data_list([graph for graphs in instances for graph in graphs])


class GeometricClassifier(nn.Module):
    def __init__(self, parameters):
        super().__init__()
        self.first = GraphConv(15, 64, aggr="mean", bias=False)
        self.second = GraphConv(64, 4, aggr="mean", bias=False)
        self.local = nn.LSTM(parameters, 128, batch_first=True)
        self.across = nn.LSTM(132, 128, batch_first=True)
        self.output = nn.Linear(128, 4)

    def sub_window_vectors(self, graphs):
        nodes = self.first(graphs.x, graphs.edge_index, graphs.edge_weight).relu()
        nodes = self.second(nodes, graphs.edge_index, graphs.edge_weight).relu()
        steps = graphs.x.view(-1, self.local.input_size, 15).transpose(1, 2)
        return torch.cat([global_mean_pool(nodes, graphs.batch), self.local(steps)[1][0][0]], 1)

    def forward(self, graphs):
        vectors = self.sub_window_vectors(graphs).view(-1, 4, 132)
        return self.output(self.across(vectors)[1][0][0]).log_softmax(-1)
