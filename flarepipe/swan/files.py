"""Finding the instance files in folders and tar files, one at a time."""

import os
import tarfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from flarepipe import tables
from flarepipe.errors import InputError

MAX_INSTANCE_BYTES = 1_000_000
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_PACKED_SUFFIXES = (*_TAR_SUFFIXES, ".zip", ".gz", ".bz2", ".xz", ".7z")
_TAIL_BYTES = 1 << 20


def instance_files(path: Path, skipped: Counter[str]) -> Iterator[tuple[str, bytes]]:
    """The full path and the content of each CSV file in or under ``path``."""
    path = path.absolute()
    if path.is_dir():
        for file in _walk(path):
            if _is_instance(file.name) or file.name.endswith(_TAR_SUFFIXES):
                yield from instance_files(file, skipped)
            else:
                _count_if_packed(file.name, skipped)
        return
    with tables.naming(path):
        if _is_instance(path.name):
            tables.check_file(path, MAX_INSTANCE_BYTES)
            yield path.as_posix(), path.read_bytes()
        elif path.stat() and path.is_file() and tarfile.is_tarfile(path):
            yield from _members(path, skipped)
        else:
            raise InputError("this is not a folder, a tar file, an instance or an .npz file.")


def _is_instance(name: str) -> bool:
    # macOS packs a hidden ._NAME beside each file.
    return name.lower().endswith(".csv") and not name.startswith(".")


def _count_if_packed(name: str, skipped: Counter[str]) -> None:
    if name.lower().endswith(_PACKED_SUFFIXES) and not name.startswith("."):
        skipped[f"a {PurePosixPath(name).suffix} file, which must be unpacked first"] += 1


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}")

    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))


def _members(path: Path, skipped: Counter[str]) -> Iterator[tuple[str, bytes]]:
    """The path and the content of each instance in a tar file, read in memory."""
    with tarfile.open(path) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # tarfile keeps every header
            if member.isdir() or not _is_instance(PurePosixPath(member.name).name):
                _count_if_packed(PurePosixPath(member.name).name, skipped)
                continue
            if member.size > MAX_INSTANCE_BYTES:
                raise InputError(f"{member.name} is over the limit of 1 MB for an instance.")
            if not member.isfile() or (content := archive.extractfile(member)) is None:
                raise InputError(f"{member.name} is not a regular file.")
            yield f"{path.as_posix()}/{member.name}", content.read()
        # tarfile takes a cut or damaged header for the end, and stops short of gzip's checksum.
        stream = archive.fileobj
        assert stream is not None
        whole = stream.tell() >= archive.offset + tarfile.BLOCKSIZE
        while whole and (tail := stream.read(_TAIL_BYTES)):
            whole = not tail.strip(b"\0")
        if not whole:
            raise InputError("it is cut off or damaged.")
