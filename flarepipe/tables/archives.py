"""Reading a user's text file whole, and the text files in a tar file."""

import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from flarepipe.errors import InputError
from flarepipe.tables.text import open_text

MAX_MEMBERS = 50_000


def tar_texts(path: Path, max_bytes: int) -> Iterator[tuple[str, str]]:
    """The name and text of each file in it. They are read in memory, and none is written."""
    unpacked = 0
    with tarfile.open(path) as archive:
        for count, member in enumerate(archive, 1):
            check_unpacked(unpacked := unpacked + member.size, max_bytes)
            if count > MAX_MEMBERS:
                raise InputError(f"it is over the limit of {MAX_MEMBERS:,} files.")
            if member.isfile() and (file := archive.extractfile(member)):
                yield PurePosixPath(member.name).name, file.read().decode("utf-8-sig", "replace")


def whole_text(path: Path, max_bytes: int, remedy: str = "Split it.") -> str:
    with open_text(path) as file:
        check_unpacked(len(text := file.read(max_bytes + 1)), max_bytes, remedy)
    return text


def check_unpacked(size_bytes: int, max_bytes: int, remedy: str = "Split it.") -> None:
    if size_bytes > max_bytes:
        raise InputError(f"unpacked, it is over the limit of {max_bytes / 1e6:,.0f} MB. {remedy}")
