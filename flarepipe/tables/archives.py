"""Reading the text files in a tar file."""

import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from flarepipe.errors import InputError

MAX_MEMBERS = 50_000


def tar_texts(path: Path, max_bytes: int) -> Iterator[tuple[str, str]]:
    """The name and text of each file in it. They are read in memory, and none is written."""
    unpacked = 0
    with tarfile.open(path) as archive:
        for count, member in enumerate(archive, 1):
            unpacked += member.size
            if unpacked > max_bytes or count > MAX_MEMBERS:
                raise too_large(max_bytes)
            if member.isfile() and (file := archive.extractfile(member)):
                yield PurePosixPath(member.name).name, file.read().decode("utf-8-sig", "replace")


def too_large(max_bytes: int) -> InputError:
    return InputError(
        f"unpacked, it is over the limit of {max_bytes / 1e6:,.0f} MB and {MAX_MEMBERS:,} files."
    )
