"""The ways in which the real services fail."""

import random
from collections.abc import Iterable
from typing import Literal

Fault = Literal["unavailable", "html", "cut-off", "silence", "too-many", "nested"]
#: Those that are drawn at random. The others come only when scripted.
FAULT_KINDS: tuple[Fault, ...] = ("unavailable", "html", "cut-off", "silence")


class Faults:
    """Spoils the next requests as scripted, and after that a random share of them."""

    def __init__(self, *, rate: float = 0, script: Iterable[Fault | None] = (), seed: int = 0):
        self._rate = rate
        self._script = list(script)
        self._random = random.Random(seed)

    def draw(self) -> Fault | None:
        if self._script:
            return self._script.pop(0)
        return self._random.choice(FAULT_KINDS) if self._random.random() < self._rate else None
