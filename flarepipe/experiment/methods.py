"""The paper's seven classifiers, and what each sees of ``windows × parameters × steps``.

Each makes its one choice by balanced validation accuracy.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from torch import Tensor, nn

from flarepipe.experiment.sample import Fold
from flarepipe.model.scaling import Scaling
from flarepipe.network.gcn_lstm import PAPER, PaperClassifier
from flarepipe.network.loop import LoopConfig, fit, predict

# Both run from the strongest penalty to the weakest, so that a tie goes to the simpler model.
_LOGISTIC_C = np.logspace(-3, 2, 6)
_RIDGE_ALPHA = np.logspace(6, 0, 7)
_LOGISTIC_ITERATIONS = 1000
_GRADIENT_NORM = 1.0


def standardise(values: np.ndarray, parameters: Sequence[str], known: np.ndarray) -> np.ndarray:
    """The paper's z-scores: a mean and a deviation per parameter, from the ``known`` windows."""
    records = values[known].transpose(0, 2, 1).reshape(-1, len(parameters))
    return Scaling.fit(records, parameters, signed_log=False).apply(values.copy())


def flattened(windows: np.ndarray) -> np.ndarray:
    return windows.reshape(len(windows), -1)


def last_step(windows: np.ndarray) -> np.ndarray:
    return windows[:, :, -1]


def summaries(windows: np.ndarray) -> np.ndarray:
    """Mean, deviation, skewness and excess kurtosis of each series and of its first difference.

    A constant series has a skewness and a kurtosis of zero.
    """
    columns = []
    for series in windows.astype(np.float64), np.diff(windows.astype(np.float64)):
        mean, deviation = series.mean(-1), series.std(-1)
        varies = deviation > 1e-9
        z = (series - mean[..., None]) / np.where(varies, deviation, np.inf)[..., None]
        columns += [mean, deviation, (z**3).mean(-1), ((z**4).mean(-1) - 3) * varies]
    return np.hstack(columns)


def rocket(windows: np.ndarray, *, kernels: int, seed: int) -> np.ndarray:
    """Two features per random kernel. A window's features depend on no other window."""
    from sktime.transformations.rocket import Rocket

    # By default each series is standardised alone, which would hide how large a region is.
    transform = Rocket(num_kernels=kernels, normalise=False, random_state=seed)
    return transform.fit_transform(windows).to_numpy()


@dataclass(frozen=True)
class Fitted:
    #: A class for every window of the sample.
    predicted: np.ndarray
    #: What validation chose: the epoch, the logistic C or the ridge alpha.
    choice: float
    #: Whether training ended by itself, and not at its limit of epochs or iterations.
    converged: bool = True
    #: The input of the GCN-LSTM's last layer, for every window.
    embeddings: np.ndarray | None = None


class Recurrent(nn.Module):
    """One recurrent layer over all the steps, and a softmax on its last hidden state."""

    def __init__(self, layer: type[nn.RNN | nn.LSTM], parameters: int, classes: int) -> None:
        super().__init__()
        self.layer = layer(parameters, PAPER.lstm_units)
        self.output = nn.Linear(PAPER.lstm_units, classes)

    def forward(self, windows: Tensor) -> Tensor:
        states, _ = self.layer(windows.permute(2, 0, 1).contiguous())
        return self.output(states[-1]).log_softmax(-1)


#: Each is built from the numbers of parameters, steps and classes.
NETWORKS: dict[str, Callable[[int, int, int], nn.Module]] = {
    "GCN-LSTM": PaperClassifier,
    "LSTM": lambda parameters, _, classes: Recurrent(nn.LSTM, parameters, classes),
    "RNN": lambda parameters, _, classes: Recurrent(nn.RNN, parameters, classes),
}
LOGISTIC = {"TS-SUM": summaries, "LTV": last_step, "FLT": flattened}


def fit_network(
    method: str, windows: np.ndarray, targets: np.ndarray, fold: Fold, loop: LoopConfig, seed: int
) -> Fitted:
    inputs = torch.from_numpy(windows)
    x, y = inputs[fold.fitting], torch.from_numpy(targets[fold.fitting])
    weights = torch.from_numpy(_weights(targets[fold.fitting])).float()
    torch.manual_seed(seed)
    _, parameters, steps = windows.shape
    model = NETWORKS[method](parameters, steps, int(y.max()) + 1)

    def loss_of(model: nn.Module, rows: Tensor) -> Tensor:
        return nn.functional.nll_loss(model(x[rows]), y[rows], reduction="none").dot(
            weights[rows] / len(rows)
        )

    def validate(model: nn.Module) -> float:
        predicted = predict(model, [inputs[fold.validation]]).argmax(-1).numpy()
        return _balanced_error(targets[fold.validation], predicted)

    def clip(*_: object) -> None:
        # A plain RNN's gradients can explode over 60 steps.
        nn.utils.clip_grad_norm_(model.parameters(), _GRADIENT_NORM)

    optimizer = torch.optim.Adam(
        model.parameters(), loop.learning_rate, weight_decay=loop.weight_decay, fused=True
    )
    optimizer.register_step_pre_hook(clip)
    progress = fit(
        model,
        loss_of,
        lambda: torch.randperm(len(y)),
        replace(loop, seed=seed),
        validate=validate,
        optimizer=optimizer,
    )
    encoder = model.encoder if isinstance(model, PaperClassifier) else None
    return Fitted(
        predict(model, [inputs]).argmax(-1).numpy(),
        choice=progress.best_epoch,
        converged=progress.best_epoch + loop.patience <= loop.epochs,
        embeddings=None if encoder is None else predict(encoder, [inputs]).numpy(),
    )


def fit_logistic(method: str, windows: np.ndarray, targets: np.ndarray, fold: Fold) -> Fitted:
    columns = _standard_columns(LOGISTIC[method](windows), targets, fold)
    model = LogisticRegression(
        class_weight="balanced", max_iter=_LOGISTIC_ITERATIONS, warm_start=True
    )
    candidates = []
    for c in _LOGISTIC_C:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(C=c).fit(columns[fold.fitting], targets[fold.fitting])
        converged = bool(model.n_iter_.max() < _LOGISTIC_ITERATIONS)
        candidates.append(Fitted(model.predict(columns), float(c), converged))
    return _best(candidates, targets, fold)


def fit_ridge(transformed: np.ndarray, targets: np.ndarray, fold: Fold) -> Fitted:
    """ROCKET's ridge classifier, in the dual form: there are far fewer windows than features."""
    columns = _standard_columns(transformed, targets, fold)
    gram = (columns @ columns[fold.fitting].T).astype(np.float64)
    known = targets[fold.fitting]
    one_hot = np.eye(known.max() + 1)[known]
    candidates = []
    for alpha in _RIDGE_ALPHA:
        model = KernelRidge(alpha=alpha, kernel="precomputed")
        # The columns' weighted means are zero and the classes weigh alike: no intercept is needed.
        model.fit(gram[fold.fitting], one_hot, sample_weight=_weights(known))
        candidates.append(Fitted(model.predict(gram).argmax(1), float(alpha)))
    return _best(candidates, targets, fold)


def _weights(targets: np.ndarray) -> np.ndarray:
    """Equal weight for each class, since whole regions leave a side only roughly balanced."""
    return compute_sample_weight("balanced", targets)


def _standard_columns(columns: np.ndarray, targets: np.ndarray, fold: Fold) -> np.ndarray:
    weights = _weights(targets[fold.fitting])
    return StandardScaler().fit(columns[fold.fitting], sample_weight=weights).transform(columns)


def _balanced_error(targets: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.average(predicted != targets, weights=_weights(targets)))


def _best(candidates: list[Fitted], targets: np.ndarray, fold: Fold) -> Fitted:
    truth = targets[fold.validation]
    return min(candidates, key=lambda c: _balanced_error(truth, c.predicted[fold.validation]))
