"""Reading and writing the files of one folder of the store."""

import json
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from polars.exceptions import PolarsError
from pydantic_core import to_jsonable_python
from safetensors import SafetensorError

from flarepipe.errors import DamagedFileError, StoreError, redact
from flarepipe.store import kinds
from flarepipe.store.backend import Backend

T = TypeVar("T")
#: The columns to read: their names, a test of a name, or None for all.
Wanted = Sequence[str] | Callable[[str], bool] | None
#: Sorts after the name of any file.
LAST_NAME = chr(sys.maxunicode)
_PARSE_ERRORS = (
    *(ValueError, OSError, EOFError, RecursionError),
    *(zlib.error, pa.ArrowException, SafetensorError, PolarsError),
)


@dataclass(frozen=True)
class Folder:
    """Writes are atomic, absent files read as None, and every failure names its file."""

    backend: Backend
    key: str
    before_write: Callable[[], None] | None = None

    def location(self, name: str = "") -> str:
        return self.backend.location(self._key(name))

    def files(self, suffix: str = "") -> dict[str, str]:
        """File names in order, each with a stamp that changes when the file does."""
        return {
            name: self.backend.stamp(info)
            for name, info in self._listing()
            if info["type"] == "file" and name.endswith(suffix)
        }

    def names(self, after: str = "", before: str = LAST_NAME) -> list[str]:
        """The file names that sort between two others, in order. S3 is asked for those alone."""
        with self.naming_failures("list", ""), suppress(FileNotFoundError):
            return self.backend.names(self.key, after, before)
        return []

    def months(self, suffix: str = ".parquet") -> dict[str, str]:
        """The months that have a file ``YYYY-MM<suffix>``, with stamps. Other files are strays."""
        named = ((name.removesuffix(suffix), stamp) for name, stamp in self.files(suffix).items())
        return {month: stamp for month, stamp in named if re.fullmatch(kinds.MONTH, month)}

    def folders(self) -> list[str]:
        return [name for name, info in self._listing() if info["type"] == "directory"]

    def walk(self, *, deep: bool = True) -> Iterator[tuple["Folder", dict[str, float]]]:
        """Each folder that has files, from this one down, with when each file last changed.

        It takes one listing, and leaves out what is hidden.
        """
        top, found = self.backend.path(self.key), defaultdict[str, dict[str, float]](dict)
        with self.naming_failures("list", ""):
            entries = self.backend.fs.find(top, maxdepth=None if deep else 1, detail=True)
        for path, info in entries.items():
            below, _, name = (relative := path.removeprefix(top)).rpartition("/")
            if name and info["type"] == "file" and "/." not in relative:
                found[below.strip("/")][name] = self.backend.changed_at(info)
        for below, files in sorted(found.items()):
            yield replace(self, key=self._key(below)), files

    def read(self, name: str, parse: Callable[[bytes], T]) -> T | None:
        """Parse a file; whatever the parser rejects is reported as damage."""
        with self.naming_failures("read", name):
            try:
                data = self.backend.fs.cat_file(self.backend.path(self._key(name)))
            except FileNotFoundError:
                return None
        try:
            return parse(data)
        except _PARSE_ERRORS as error:
            cause = str(error).partition("\n")[0]
            raise DamagedFileError(self.fault(name, f"is damaged ({cause})")) from error

    def fault(self, name: str, what: str) -> str:
        """A message that says what is wrong with a file, and what is safe to do about its kind."""
        return f"{self.location(name)} {what}. {kinds.remedy(self.key, name)}"

    def endings(self, names: Sequence[str], size_bytes: int) -> list[bytes | None]:
        """The last bytes of each file, or None where they cannot be read."""
        paths = [self.backend.path(self._key(name)) for name in names]
        found = self.backend.fs.cat_ranges(paths, -size_bytes, [None] * len(paths)) if paths else []
        return [ending if isinstance(ending, bytes) else None for ending in found]

    def read_rebuildable(self, name: str, parse: Callable[[bytes], T]) -> T | None:
        """Like ``read``, for a file that can be made again: a damaged one reads as absent."""
        with suppress(DamagedFileError):
            return self.read(name, parse)
        return None

    def read_json(self, name: str) -> Any:
        return self.read(name, json.loads)

    def read_table(self, name: str, columns: Wanted = None) -> pa.Table | None:
        def parse(data: bytes) -> pa.Table:
            file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
            names = filter(columns, file.schema_arrow.names) if callable(columns) else columns
            return file.read(names and list(names))

        return self.read(name, parse)

    def read_frame(
        self, name: str, columns: Wanted = None, *, disposable: bool = False
    ) -> pl.DataFrame | None:
        """A Parquet file. One that is ``disposable`` reads as absent when it is damaged."""
        table = None
        with suppress(DamagedFileError) if disposable else nullcontext():
            table = self.read_table(name, columns)
        return None if table is None else pl.DataFrame(table)

    def write_bytes(self, name: str, data: bytes | memoryview) -> None:
        if self.before_write:
            self.before_write()
        with self.naming_failures("write", name):
            self.backend.write(self._key(name), data)

    def write_json(self, name: str, value: Any) -> None:
        text = json.dumps(to_jsonable_python(value), indent=1, allow_nan=False)
        self.write_bytes(name, f"{text}\n".encode())

    def write_frame(self, name: str, frame: pl.DataFrame) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(
            frame.to_arrow(compat_level=pl.CompatLevel.oldest()),
            sink,
            compression="zstd",
            use_dictionary=False,
            write_batch_size=65_536,  # values at a time; the default slows down windows
            write_page_checksum=True,
            write_statistics=[c for c, dtype in frame.schema.items() if not dtype.is_nested()],
        )
        self.write_bytes(name, memoryview(sink.getvalue()))

    def delete(self, name: str) -> None:
        with self.naming_failures("delete", name), suppress(FileNotFoundError):
            self.backend.fs.rm_file(self.backend.path(self._key(name)))

    @contextmanager
    def naming_failures(self, action: str, name: str) -> Iterator[None]:
        try:
            yield
        except self.backend.failures as error:
            cause = redact(str(getattr(error, "strerror", None) or error))
            raise StoreError(f"Cannot {action} {self.location(name)}: {cause}") from error

    def _key(self, name: str) -> str:
        return f"{self.key}/{name}".strip("/")

    def _listing(self) -> list[tuple[str, dict[str, Any]]]:
        with self.naming_failures("list", ""):
            try:
                entries = self.backend.fs.ls(self.backend.path(self.key), detail=True)
            except FileNotFoundError:
                return []
        named = ((info["name"].rstrip("/").rpartition("/")[2], info) for info in entries)
        return sorted((e for e in named if not e[0].startswith(".")), key=lambda e: e[0])
