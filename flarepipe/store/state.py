"""The files under ``state/`` in which the stages keep their bookkeeping."""

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import TypeAdapter

from flarepipe.store.folder import Folder
from flarepipe.store.layout import Store

T = TypeVar("T")

#: By month, what a stage notes about it. The ledger adds the keys ``inputs`` and ``file``.
Entries = dict[str, dict[str, Any]]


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


def digest(*parts: Any) -> str:
    """A hash of arrays and of values that JSON can hold."""
    hashed = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        hashed.update(part.tobytes() if is_array else json.dumps(part, sort_keys=True).encode())
    return hashed.hexdigest()


@dataclass(frozen=True)
class Ledger:
    """Notes what each month's file in ``output`` was made from, to tell which are stale."""

    output: Folder
    state: Folder
    name: str = "months.json"
    #: A ledger with an entry that lacks one of these keys is damaged.
    required: Collection[str] = ()

    def read(self) -> Entries:
        """The stored entries; none if the ledger is absent or damaged."""
        return self.state.read_rebuildable(self.name, self.parse) or {}

    def current(self, inputs: Mapping[str, str]) -> Entries:
        """The entries of the months whose digest of inputs and whose file are as they were."""
        files = self.output.months()
        return {
            month: entry
            for month, entry in self.read().items()
            if month in inputs
            and (entry.get("inputs"), entry.get("file")) == (inputs[month], files.get(month))
        }

    def write(self, inputs: Mapping[str, str], entries: Entries) -> None:
        """Note that all these months are up to date. Call it after their files are written."""
        files = self.output.months()
        stamped = {m: entries[m] | {"inputs": inputs[m], "file": files.get(m)} for m in inputs}
        if stamped != self.read():
            # Without indents, which take Python's encoder ten times as long.
            self.state.write_bytes(self.name, json.dumps(stamped, allow_nan=False).encode())

    def parse(self, data: bytes) -> Entries:
        entries = json.loads(data)
        if not isinstance(entries, dict) or not all(
            isinstance(entry, dict) and entry.keys() >= {*self.required}
            for entry in entries.values()
        ):
            raise ValueError("it is no ledger of months")
        return entries
