"""The state of a fit after its latest epoch, from which a killed run resumes."""

import hashlib

import safetensors.torch
import torch
from torch import Tensor

from flarepipe.store import Store

# safetensors notices a file that was cut short, but not a changed byte.
_CHECKSUM = "checksum"


def write_checkpoint(store: Store, name: str, state: dict[str, Tensor]) -> None:
    data = safetensors.torch.save(state | {_CHECKSUM: torch.tensor(_checksum(state))})
    store.state("training").write_bytes(f"{name}.safetensors", data)


def read_checkpoint(store: Store, name: str) -> dict[str, Tensor] | None:
    """None if it is absent or damaged: the fit then starts over, and ends the same."""
    state = store.state("training").read_rebuildable(f"{name}.safetensors", safetensors.torch.load)
    if state is None or _CHECKSUM not in state:
        return None
    return state if state.pop(_CHECKSUM).tolist() == _checksum(state) else None


def clear_checkpoints(store: Store) -> None:
    folder = store.state("training")
    for name in folder.files():
        folder.delete(name)


def _checksum(state: dict[str, Tensor]) -> list[int]:
    return list(hashlib.sha256(safetensors.torch.save(state)).digest())
