"""Which months of a derived folder are up to date, so that a stage redoes only the others."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from flarepipe.store.folder import Folder

#: By month, what a stage notes about it. The ledger adds the keys ``inputs`` and ``file``.
Entries = dict[str, dict[str, Any]]


def digest(*parts: Any) -> str:
    """A hash of arrays and of values that JSON can hold."""
    hashed = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        hashed.update(part.tobytes() if is_array else json.dumps(part, sort_keys=True).encode())
    return hashed.hexdigest()


@dataclass(frozen=True)
class Ledger:
    """Notes, in ``state``, what each month's file in ``output`` was made from."""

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
