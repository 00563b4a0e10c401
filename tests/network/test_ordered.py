import torch

from flarepipe.network.levels import CLASS_LEVELS
from flarepipe.network.ordered import OrderedLinear, class_probabilities


def sample(rows):
    torch.manual_seed(0)
    features = torch.randn(rows, 3)
    offsets = torch.tensor([[-1.0], [-0.3]]) - torch.arange(6) * 0.6
    truth = (1.5 * features[:, 0, None, None] + offsets).sigmoid()
    return features, truth, (torch.rand(rows, 1, 1) < truth).float()


def test_it_recovers_the_true_probabilities_despite_unknown_rows_and_targets():
    features, truth, targets = sample(20_000)
    targets[::2, :, 0] = torch.nan
    hidden = features.index_fill(0, torch.arange(100), torch.nan)
    model = OrderedLinear(3, 2)
    model.fit(hidden, targets, penalty=1e-3, folds=torch.arange(20_000) % 4)
    assert (class_probabilities(model(features)) - truth[..., CLASS_LEVELS]).abs().mean() < 0.006
    assert model(hidden[:100]).isnan().all()


def test_a_class_that_never_occurred_keeps_a_small_probability():
    features, _, targets = sample(2000)
    targets[..., -1] = 0
    model = OrderedLinear(3, 2)
    model.fit(features, targets, penalty=1e-2)
    assert 1e-5 < class_probabilities(model(features))[..., 2].mean() < 2e-3


def test_without_a_complete_row_nothing_is_known():
    features, _, targets = sample(10)
    model = OrderedLinear(3, 2)
    model.fit(features * torch.nan, targets, penalty=1e-2)
    assert class_probabilities(model(features)).isnan().all()
