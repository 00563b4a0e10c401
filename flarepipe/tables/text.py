"""Tables in text files, whose cells are parted by a separator or aligned with spaces."""

import csv
import gzip
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from flarepipe.errors import InputError
from flarepipe.tables.layout import Cells, Layout

HEADER_LINES = 200
MAX_LINE_CHARACTERS = 100_000
# The last two stand for one space or more, and for two or more.
_SEPARATORS = (",", ";", "\t", "|", " ", "  ")
_SPACED_CELL = {" ": re.compile(r'"[^"]*"(?!\S)|\S+'), "  ": re.compile(r"\S+(?: \S+)*")}
_ROW_NUMBER = re.compile(r"\d+(\.0+)?")
# A row number, or a spreadsheet's error value such as #REF!, starts like a comment and is none.
_COMMENT = re.compile(r"#(?!\d+$|N/A$|[A-Z/0]+[!?]$|##+$)")

#: As many cells as the header has, the line, and why the row cannot be used.
Row = tuple[Cells, int, str | None]


@dataclass(frozen=True)
class Grid:
    """A table of text. Its rows can be gone through once."""

    header: Cells
    rows: Iterator[Row]


def open_text(path: Path) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace", newline="")


def read_text(file: TextIO, layout: Layout) -> Grid:
    lines = _checked_lines(file)
    head = list(islice(lines, HEADER_LINES))
    splits = {mark: [_split(line, mark) for line in head] for mark in _SEPARATORS}
    places = {mark: find_header(rows, layout, words=mark == " ") for mark, rows in splits.items()}
    separator = max(places, key=lambda mark: places[mark][0])
    at = places[separator][1]
    header, *below = splits[separator][at:]
    below = [cells for cells in below if is_data(cells, header)]
    body: Iterator[str] = chain(head[at + 1 :], lines)
    unnamed = [""] if _numbered(header, below) else []
    if separator in _SPACED_CELL and not unnamed:
        rows = _spaced_rows(body, at + 2, separator, head[at:])
    else:
        body = map(str.lstrip, body) if separator in _SPACED_CELL else body
        rows = _separated_rows(body, at + 1, separator[0], header, len(unnamed))
    return Grid([*unnamed, *header], rows)


def find_header(
    rows: Sequence[Cells], layout: Layout, *, words: bool = False
) -> tuple[tuple[int, ...], int]:
    """A score and the index of the row with the most known names or, failing that, most cells.

    ``words`` says that the rows are lines split at every space.
    """
    filled = [(at, cells) for at, cells in enumerate(rows) if any(map(str.strip, cells))]
    if not filled:
        raise InputError("it is empty.")
    scores = []
    for n, (at, cells) in enumerate(filled):
        # The words of a title can be column names too, but not with as many cells below.
        below = [row for _, row in filled[n + 1 : n + 11]] or [cells]
        widths = [len(row) for row in below]
        fits = not words or len(cells) in (widths[0], max(widths)) or _numbered(cells, below)
        known = len(layout.find(cells)) if any(cell[:1].isalpha() for cell in cells) else 0
        scores.append(((fits and len(cells) > 1, known, 0 if known else len(cells)), at))
    return max(scores, key=lambda score: score[0])


def is_data(cells: Cells, header: Cells) -> bool:
    """False for an empty row, a comment and a repeat of the header."""
    return any(map(str.strip, cells)) and not _COMMENT.match(cells[0]) and cells != header


def _numbered(header: Cells, rows: Sequence[Cells]) -> bool:
    """Whether the rows start with a number that has no heading, as pandas and R write them."""
    longer = [row for row in rows if len(row) == len(header) + 1 and _ROW_NUMBER.fullmatch(row[0])]
    # A separator at the end of each row makes it longer too, but puts nothing past the last name.
    named = max((at for at, name in enumerate(header, 1) if name.strip()), default=0)
    return 2 * len(longer) > len(rows) and any(row[named].strip() for row in longer)


def _checked_lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
        if "\0" in line:
            raise InputError("this is not UTF-8 text, Parquet or Excel. Save it as CSV (UTF-8).")
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(f"line {number} is over {len(line):,} characters long.")
        yield line


def _split(line: str, separator: str) -> list[str]:
    if separator in _SPACED_CELL:
        return [cell.strip('"') for cell in _SPACED_CELL[separator].findall(line)]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _fitted(cells: list[str], width: int, number: int, line: str) -> Row:
    """A row of this width, with a fault if it had too many cells or the file ends within it."""
    if len(cells) == width:
        return cells, number, None
    fault = None
    if any(map(str.strip, cells[width:])):
        fault = "more cells than the header has"
    elif len(cells) < width and not line.endswith(("\n", "\r")):
        fault = "the line is cut off"
    return (cells + [""] * width)[:width], number, fault


def _separated_rows(
    lines: Iterable[str], header_line: int, separator: str, header: Cells, unnamed: int
) -> Iterator[Row]:
    width, previous, last = len(header) + unnamed, header_line, ""
    reader = csv.reader(
        (last := line for line in lines), delimiter=separator, skipinitialspace=True
    )
    for cells in reader:
        number = header_line + reader.line_num
        # After a stray quote, one cell takes in the whole rows below it.
        if number > previous + 1 and any(
            part.count(separator) >= width - 1 for cell in cells for part in cell.splitlines()[1:]
        ):
            raise InputError(f"a quote opened on line {previous + 1} is not closed there.")
        previous = number
        if is_data(cells, header):
            yield _fitted(cells, width, number, last)


def _spaced_rows(
    lines: Iterable[str], first_line: int, separator: str, head: list[str]
) -> Iterator[Row]:
    """A blank cell leaves no mark here, so a short row's cells go by the headings above them."""
    cell = _SPACED_CELL[separator]
    header, headings = _split(head[0], separator), [m.span() for m in cell.finditer(head[0])]
    width = len(header)

    def columns_of(line: str) -> list[int] | None:
        under = [
            [at for at, (left, right) in enumerate(headings) if left < end and start < right]
            for start, end in map(re.Match.span, cell.finditer(line))
        ]
        columns = [places[0] for places in under if len(places) == 1]
        return columns if len(set(columns)) == len(under) else None

    full = (line for line in head if len(_split(line, separator)) == width and line[0] != "#")
    aligned = all(map(columns_of, full))
    for number, line in enumerate(lines, first_line):
        cells = _split(line, separator)
        if not is_data(cells, header):
            continue
        padded, _, fault = _fitted(cells, width, number, line)
        if len(cells) >= width or fault:
            yield padded, number, fault
        elif aligned and (columns := columns_of(line)):
            placed = dict(zip(columns, cells, strict=True))
            yield [placed.get(at, "") for at in range(width)], number, None
        elif len(single := line.rstrip("\r\n").split(" ")) == width:
            yield single, number, None
        else:
            yield padded, number, "a cell is missing, and the spacing does not show which"
