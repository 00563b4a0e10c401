"""Reading CSV, TSV and Parquet files in batches, with columns found under their usual names."""

import csv
import lzma
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TextIO

import fsspec
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from flarepipe.errors import InputError

#: Every batch has these two: the line (in Parquet, the row), and why it cannot be used, or null.
LINE, FAULT = "_line", "_fault"
HEADER_LINES = 200
MAX_LINE_CHARACTERS = 100_000
_SEPARATORS = ",;\t| "
_TEXT_BATCH_ROWS = 50_000
_PARQUET_BATCH_ROWS = 200_000
_BLANK = r"(?i)^([-–/?\s]*|na[nt]|n/?a|#n/a|null|none|missing|unknown)$"
# A row number, or a spreadsheet's error value such as #REF!, starts like a comment and is none.
_COMMENT = re.compile(r"#(?!\d+$|N/A$|[A-Z/0]+[!?]$|##+$)")
_UNIT = re.compile(r"[(\[].*?[)\]]")
_OTHER_ZONE = re.compile(
    r"\b(local|[ECMP][SD]T|CES?T|[BIJK]ST|(UTC?|GMT) ?[+-] ?0?[1-9]\d*)\b", re.I
)
_UNREADABLE = (
    OSError,
    EOFError,
    csv.Error,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    pa.ArrowException,
    pl.exceptions.PolarsError,
)


@dataclass(frozen=True)
class Layout:
    """The columns to look for. Case, spaces, punctuation and units in brackets are ignored."""

    #: For each field, the names it goes by. Where a file has several, the first listed wins.
    aliases: Mapping[str, Sequence[str]]
    #: Groups of fields; a file needs one field of each group.
    required: Sequence[Sequence[str]]
    #: The user's own names for fields, which must be there.
    mapped: Mapping[str, str] = field(default_factory=dict)
    #: What to do about a missing column.
    remedy: str = "Rename the column."

    def __post_init__(self) -> None:
        if unknown := [name for name in self.mapped if name not in self.aliases]:
            raise InputError(f"{unknown[0]!r} is not one of {', '.join(self.aliases)}.")

    def find(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each field in the header, the positions of its best name."""
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(header):
            positions.setdefault(_plain(name), []).append(position)
        own = {name: _plain(column) for name, column in self.mapped.items()}
        found = {}
        for name, aliases in self.aliases.items():
            usual = [alias for alias in map(_plain, aliases) if alias not in own.values()]
            if present := [a for a in ([own[name]] if name in own else usual) if a in positions]:
                found[name] = positions[present[0]]
        return found

    def columns(self, header: Sequence[str]) -> dict[str, int]:
        found = self.find(header)
        seen = repr([name[:30] for name in header[:30]])
        for name, column in self.mapped.items():
            if name not in found:
                raise InputError(f"there is no column {column!r}. Found {seen}.")
        for group in self.required:
            if not found.keys() & set(group):
                raise InputError(f"no column for {' or '.join(group)} in {seen}. {self.remedy}")
        for name, positions in found.items():
            if len(positions) > 1:
                raise InputError(
                    f"columns {positions[0] + 1} and {positions[1] + 1} could both be {name}. "
                    "Rename or remove one."
                )
        return {name: positions[0] for name, positions in found.items()}


def is_blank(text: pl.Expr) -> pl.Expr:
    """True for an empty cell and for the usual words for one."""
    return text.str.contains(_BLANK).fill_null(True)


def _plain(name: str) -> str:
    if not _OTHER_ZONE.search(name):  # such a column must not pass for one in UTC
        name = _UNIT.sub("", name)
    return re.sub(r"[\W_]+", "", re.sub(r"[ _]utc?\s*$", "", name.casefold()))


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Report whatever goes wrong in reading a file as one InputError that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read: {cause}") from None


def check_file(path: Path, max_bytes: int) -> None:
    if path.is_dir():
        raise InputError("this is a folder. Name the files in it.")
    if (size := path.stat().st_size) > max_bytes:
        raise InputError(f"{size / 1e6:,.0f} MB is over the limit of {max_bytes / 1e6:,.0f} MB.")
    if not path.is_file():
        raise InputError("this is not a regular file. Save the data to one first.")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    opened: AbstractContextManager[TextIO] = fsspec.filesystem("file").open(
        str(path.absolute()),
        "rt",
        compression="gzip" if path.suffix.lower() == ".gz" else None,
        encoding="utf-8-sig",
        errors="replace",
        newline="",
    )
    with opened as file:
        yield file


def read_table(path: Path, layout: Layout, max_rows: int = 1_000_000) -> pl.DataFrame:
    return pl.concat(read_batches(path, layout, max_rows))


def read_batches(path: Path, layout: Layout, max_rows: int) -> Iterator[pl.DataFrame]:
    """The fields that the file has. Text is trimmed, and null where blank; Parquet keeps types."""
    with path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    too_long = InputError(f"it has over {max_rows:,} rows, which is the limit. Split it.")
    if is_parquet and pq.read_metadata(path).num_rows > max_rows:
        raise too_long
    rows = 0
    for batch in (_parquet_batches if is_parquet else _text_batches)(path, layout):
        rows += batch.height
        if rows > max_rows:
            raise too_long
        if batch.height:
            text = pl.col(pl.Categorical, pl.Enum).cast(pl.String)
            yield batch.with_columns(text).with_columns(
                pl.col(pl.String).str.strip_chars().replace("", None)
            )
    if not rows:
        raise InputError("it has a header and no rows.")


def _parquet_batches(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        header = file.schema_arrow.names
        names = {name: header[position] for name, position in layout.columns(header).items()}
        first = 1
        for batch in file.iter_batches(_PARQUET_BATCH_ROWS, columns=list({*names.values()})):
            frame = pl.DataFrame({name: batch[column] for name, column in names.items()})
            yield frame.with_columns(
                pl.int_range(first, first + frame.height).alias(LINE),
                pl.lit(None, pl.String).alias(FAULT),
            )
            first += frame.height


def _text_batches(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    with open_text(path) as file:
        header_line, separator, header = _find_header(
            list(islice(_Lines(file), HEADER_LINES)), layout
        )
    columns = layout.columns(header)
    with open_text(path) as file:
        rows = _data_rows(_Lines(file), header_line, separator, header)
        while batch := list(islice(rows, _TEXT_BATCH_ROWS)):
            *cells, lines, faults = zip(*batch, strict=True)
            yield pl.DataFrame(
                [
                    *(pl.Series(name, cells[at], pl.String) for name, at in columns.items()),
                    pl.Series(LINE, lines, pl.Int64),
                    pl.Series(FAULT, faults, pl.String),
                ]
            )


class _Lines:
    """The lines of a file, remembering the last one and its number."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.number, self.last = 0, ""

    def __iter__(self) -> Iterator[str]:
        while line := self._file.readline(MAX_LINE_CHARACTERS):
            self.number += 1
            self.last = line
            if "\0" in line:
                raise InputError("this is not UTF-8 text or Parquet. Save it as CSV (UTF-8).")
            if len(line) == MAX_LINE_CHARACTERS:
                raise InputError(f"line {self.number} is over {len(line):,} characters long.")
            yield line


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_header(lines: list[str], layout: Layout) -> tuple[int, str, list[str]]:
    """The line and separator that give the most known columns, of those with data below."""
    best: tuple[tuple[bool, int, int], int, str, list[str]] | None = None
    for separator in _SEPARATORS:
        rows = [next(_split([line], separator), []) for line in lines]
        for number, cells in enumerate(rows, 1):
            below = next((row for row in rows[number:] if row), cells)
            # The words of a title can be column names too, but not with as many cells below.
            if separator == " " and len(below) != len(cells):
                continue
            known = len(layout.find(cells)) if any(cell[:1].isalpha() for cell in cells) else 0
            score = (len(cells) > 1, known, len(cells) if not known else 0)
            if any(cells) and (best is None or score > best[0]):
                best = score, number, separator, cells
    if best is None:
        raise InputError("it is empty.")
    return best[1:]


def _data_rows(
    lines: _Lines, header_line: int, separator: str, header: list[str]
) -> Iterator[list]:
    """Rows as wide as the header, each followed by its line number and its fault."""
    width = len(header)
    previous = header_line
    for cells in _split(islice(lines, header_line, None), separator):
        if lines.number > previous + 1 and _swallowed_rows(cells, separator, width):
            raise InputError(f"a quote opened on line {previous + 1} is not closed there.")
        previous = lines.number
        if not any(map(str.strip, cells)) or _COMMENT.match(cells[0]) or cells == header:
            continue
        fault = None
        if len(cells) != width:
            if any(map(str.strip, cells[width:])):
                fault = "more cells than the header has"
            elif len(cells) < width and not lines.last.endswith(("\n", "\r")):
                fault = "the line is cut off"
            cells = (cells + [""] * width)[:width]
        yield [*cells, lines.number, fault]


def _swallowed_rows(cells: list[str], separator: str, width: int) -> bool:
    """Whether a cell of several lines holds whole rows, as it does after a stray quote."""
    parts = (part for cell in cells for part in cell.splitlines()[1:])
    return any(part.count(separator) >= width - 1 for part in parts)
