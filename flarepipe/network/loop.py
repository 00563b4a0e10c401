"""One training loop for the CPU and for CUDA."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

#: Takes the model and a batch's row numbers, and returns the mean loss.
BatchLoss = Callable[[nn.Module, Tensor], Tensor]


@dataclass(frozen=True)
class LoopConfig:
    """The defaults are the paper's optimiser."""

    epochs: int = 100
    batch_size: int = 64
    learning_rate: float = 1e-4
    weight_decay: float = 1e-3
    #: Stop after this many epochs without a better validation loss.
    patience: int = 10
    #: Keep a running mean of the weights over about this many epochs; 0 keeps the last ones.
    averaging_epochs: float = 0
    seed: int = 0


@dataclass
class Progress:
    train_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)

    @property
    def best_epoch(self) -> int:
        """Counted from 1; the last one where there is no validation."""
        losses = self.validation_loss
        return losses.index(min(losses)) + 1 if losses else len(self.train_loss)


def choose_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def one_thread() -> Iterator[None]:
    """For small networks, whose operations are too short to share between cores.

    Threads that wait for each other also slow down tenfold once another process takes a core.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on a GPU that has it natively, and float32 elsewhere."""
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def fit(
    model: nn.Module,
    loss_of: BatchLoss,
    draw_rows: Callable[[], Tensor],
    config: LoopConfig,
    *,
    validate: Callable[[nn.Module], float] | None = None,
    optimizer: torch.optim.Optimizer | None = None,
    resume: dict[str, Tensor] | None = None,
    on_epoch: Callable[[dict[str, Tensor]], None] | None = None,
) -> Progress:
    """Train ``model`` in place, on its own device, and leave it with its best epoch's weights.

    ``draw_rows`` gives an epoch's row numbers in order. ``on_epoch`` receives the whole state as
    flat tensors, and passing that as ``resume`` continues exactly where it left off.
    """
    device = next(model.parameters()).device
    optimizer = optimizer or torch.optim.Adam(
        model.parameters(), config.learning_rate, weight_decay=config.weight_decay, fused=True
    )
    torch.manual_seed(config.seed)
    steps = -(-len(draw_rows()) // config.batch_size)
    decay = 1 - 1 / max(config.averaging_epochs * steps, 1)
    mean = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(decay)) if decay else None
    kept = model if mean is None else mean.module
    modules = nn.ModuleDict({"model": model, "mean": mean, "best": copy.deepcopy(model)})  # type: ignore[dict-item]
    progress = Progress() if resume is None else _restore(resume, modules, optimizer)

    while (epoch := len(progress.train_loss)) < min(
        config.epochs, progress.best_epoch + config.patience
    ):
        # Seeding each epoch is what makes a resumed run repeat an uninterrupted one.
        torch.manual_seed(config.seed * 100_003 + epoch)
        model.train()
        total = torch.zeros((), device=device)  # stays on the device: no wait per step
        batches = draw_rows().to(device).split(config.batch_size)
        for rows in batches:
            with mixed_precision(device):
                loss = loss_of(model, rows)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
            if mean is not None:
                mean.update_parameters(model)
        progress.train_loss.append(total.item() / len(batches))
        if validate is not None:
            with torch.no_grad():
                progress.validation_loss.append(validate(kept.eval()))
        if progress.best_epoch == epoch + 1:
            modules["best"].load_state_dict(kept.state_dict())
        if on_epoch is not None:
            on_epoch(_snapshot(modules, optimizer, progress))
    model.load_state_dict(modules["best"].state_dict())
    model.eval()
    return progress


@torch.inference_mode()
def predict(model: nn.Module, inputs: Sequence[Tensor], *, batch_size: int = 512) -> Tensor:
    """The model's output for every row, in float32, a batch at a time."""
    batches = zip(*(tensor.split(batch_size) for tensor in inputs), strict=True)
    return torch.cat([model(*batch) for batch in batches])


def _snapshot(
    modules: nn.ModuleDict, optimizer: torch.optim.Optimizer, progress: Progress
) -> dict[str, Tensor]:
    state = {f"modules.{key}": value for key, value in modules.state_dict().items()}
    for index, moments in optimizer.state_dict()["state"].items():
        state |= {f"optimizer.{index}.{key}": value for key, value in moments.items()}
    for name, losses in vars(progress).items():
        state[f"progress.{name}"] = torch.tensor(losses, dtype=torch.float64)
    return {key: value.to("cpu", copy=True) for key, value in state.items()}


def _restore(
    state: dict[str, Tensor], modules: nn.ModuleDict, optimizer: torch.optim.Optimizer
) -> Progress:
    def part(prefix: str) -> dict[str, Tensor]:
        return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}

    modules.load_state_dict(part("modules."))
    moments: dict[int, dict[str, Tensor]] = {}
    for key, value in part("optimizer.").items():
        index, name = key.split(".")
        moments.setdefault(int(index), {})[name] = value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    return Progress(**{name: losses.tolist() for name, losses in part("progress.").items()})
