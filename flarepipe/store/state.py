"""The small JSON files in which the stages keep their bookkeeping."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from flarepipe.store.layout import Store

T = TypeVar("T")


@dataclass(frozen=True)
class StateFile(Generic[T]):
    #: Under ``state/``. ``kinds.py`` must know it.
    path: str
    shape: TypeAdapter[T]
    #: The JSON that an absent file stands for. So does a damaged one, if it is ``rebuildable``.
    empty: str = "{}"
    rebuildable: bool = True

    def read(self, store: Store) -> T:
        *topic, name = self.path.split("/")
        folder = store.state(*topic)
        read = folder.read_rebuildable if self.rebuildable else folder.read
        return read(name, self.shape.validate_json) or self.shape.validate_json(self.empty)

    def write(self, store: Store, value: T) -> None:
        *topic, name = self.path.split("/")
        store.state(*topic).write_bytes(name, self.shape.dump_json(value, indent=1))

    @contextmanager
    def editing(self, store: Store) -> Iterator[T]:
        """The value, under a lock. What the block changes in it is written, unless it fails."""
        with store.lock(self.path.replace("/", "-")):
            before = self.shape.dump_json(value := self.read(store))
            yield value
            if self.shape.dump_json(value) != before:
                self.write(store, value)
