"""The few operations that differ between a local folder and S3."""

import os
import time
import uuid
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import fsspec

from flarepipe import times

_SECOND_NS = 10**9


class Backend(ABC):
    """An fsspec filesystem with atomic writes and locks. Keys are relative to the store."""

    fs: Any
    root: str
    failures: tuple[type[Exception], ...] = (OSError,)
    #: Whether listing a range of a folder's names costs less than listing them all.
    lists_ranges = False

    def path(self, key: str) -> str:
        return f"{self.root}/{key}".rstrip("/")

    def location(self, key: str) -> str:
        """The key as a user would name it."""
        return self.path(key)

    @abstractmethod
    def write(self, key: str, data: bytes | memoryview) -> None:
        """Replace a file, so that readers see all of the old content or all of the new."""

    @abstractmethod
    def names(self, key: str, after: str, before: str) -> list[str]:
        """The names in a folder that sort between two others, in order, without hidden ones."""

    @abstractmethod
    def stamp(self, info: dict[str, Any]) -> str:
        """A token, from a listing entry, that changes whenever the file does."""

    @abstractmethod
    def changed_at(self, info: dict[str, Any]) -> float:
        """From a listing entry, when the file was last written or put there, in Unix seconds."""

    @abstractmethod
    def lock(self, key: str) -> AbstractContextManager[None]:
        """Exclude other holders of the key. A killed holder does not keep it."""


class LocalBackend(Backend):
    def __init__(self, home: str) -> None:
        self.fs = fsspec.filesystem("file")
        self.root = Path(home).expanduser().absolute().as_posix()
        self._names: dict[str, tuple[int | None, list[str]]] = {}

    def write(self, key: str, data: bytes | memoryview) -> None:
        target = Path(self.path(key))
        # Outside the data folders, so that no reader's glob ever matches a partial file.
        partial = Path(self.path(f".partial/{uuid.uuid4().hex}"))
        for folder in target.parent, partial.parent:
            folder.mkdir(parents=True, exist_ok=True)
        _sweep(partial.parent)
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def names(self, key: str, after: str, before: str) -> list[str]:
        # A folder can only be listed whole, so its names are remembered until it changes.
        folder = Path(self.path(key))
        changed = max((status := folder.stat()).st_mtime_ns, status.st_ctime_ns)
        listed_after, found = self._names.get(key, (None, []))
        if listed_after != changed:
            # A further change within one step of the file system's clock would go unseen.
            step = _SECOND_NS // 10 if changed % _SECOND_NS else 2 * _SECOND_NS
            settled = time.time_ns() - changed > step
            found = sorted(os.listdir(folder))  # noqa: PTH208 (a Path for each name is slow)
            del found[bisect_left(found, ".") : bisect_left(found, "/")]
            self._names[key] = changed if settled else None, found
        return found[bisect_right(found, after) : bisect_left(found, before)]

    def stamp(self, info: dict[str, Any]) -> str:
        return f"{info['size']}-{info['mtime']}"

    def changed_at(self, info: dict[str, Any]) -> float:
        # A copy may keep the original's time of writing, but not its ``created``.
        return max(info["mtime"], info["created"])

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        from filelock import FileLock

        with FileLock(self.path(key)):
            yield


def _sweep(folder: Path) -> None:
    """Remove the partial files that killed writers left over an hour ago."""
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > times.HOUR_SECONDS:
                path.unlink()
