"""Reading a table of any format in batches, with its columns under the names of their fields."""

import csv
import lzma
import re
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from flarepipe.errors import InputError
from flarepipe.tables.documents import read_ecsv, read_json, read_workbook
from flarepipe.tables.layout import BLANK, Columns, Layout, describe
from flarepipe.tables.text import Grid, open_text, read_text

#: Every batch has these two: the line (in Parquet, JSON and ECSV, the row), and why it cannot be
#: used, or null.
LINE, FAULT = "_line", "_fault"
_TEXT_BATCH_ROWS = 50_000
_PARQUET_BATCH_ROWS = 200_000
# So many rows are looked at to tell what a column holds.
_SAMPLE_ROWS = 200
_PARQUET_START, _WORKBOOK_STARTS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(r'\s*(\[\s*[{\[\]]|\{\s*["}])')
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


def is_blank(text: pl.Expr) -> pl.Expr:
    """True for an empty cell and for the usual words for one."""
    return text.str.contains(f"(?i)^({BLANK})$").fill_null(True)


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


def read_table(
    path: Path, layout: Layout, max_rows: int = 1_000_000, notes: list[str] | None = None
) -> pl.DataFrame:
    """All of ``read_batches`` in one table."""
    return pl.concat(read_batches(path, layout, max_rows, notes))


def read_batches(
    path: Path, layout: Layout, max_rows: int, notes: list[str] | None = None
) -> Iterator[pl.DataFrame]:
    """The fields that the file has. Text is trimmed, and null where empty; Parquet keeps types.

    ``notes`` gains the lines that say which columns were taken and which were left out.
    """
    rows = 0
    for batch in _batches(path, layout, max_rows, [] if notes is None else notes):
        rows += batch.height
        check_rows(rows, max_rows)
        if batch.height:
            text = pl.col(pl.Categorical, pl.Enum).cast(pl.String)
            yield batch.with_columns(text).with_columns(
                pl.col(pl.String).str.strip_chars().replace("", None)
            )
    if not rows:
        raise InputError("it has a header and no rows.")


def check_rows(rows: int, max_rows: int) -> None:
    if rows > max_rows:
        raise InputError(f"it has over {max_rows:,} rows, which is the limit. Split it.")


def _batches(path: Path, layout: Layout, max_rows: int, notes: list[str]) -> Iterator[pl.DataFrame]:
    """The format goes by how the file starts."""
    with path.open("rb") as binary:
        magic = binary.read(4)
    if magic == _PARQUET_START:
        check_rows(pq.read_metadata(path).num_rows, max_rows)
        yield from _parquet_batches(path, layout, notes)
        return
    with open_text(path) as file:
        start = file.read(1000)
        file.seek(0)
        if magic in _WORKBOOK_STARTS:
            grid = read_workbook(path, layout)
        elif _JSON_START.match(start) or path.suffix.lower() == ".json":
            grid = read_json(path, layout)
        elif start.lstrip().startswith("# %ECSV"):
            grid = read_ecsv(path)
        else:
            grid = read_text(file, layout)
        yield from _grid_batches(grid, layout, notes)


def _parquet_batches(path: Path, layout: Layout, notes: list[str]) -> Iterator[pl.DataFrame]:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        header = file.schema_arrow.names
        sample = [
            row
            for batch in islice(file.iter_batches(_SAMPLE_ROWS), 1)
            for row in zip(*map(_text_cells, batch.columns), strict=True)
        ]
        columns = layout.choose(header, sample)
        notes += describe(header, columns)
        names = {at: header[at] for at in chain(*columns.values())}
        first = 1
        for batch in file.iter_batches(_PARQUET_BATCH_ROWS, columns=list({*names.values()})):
            values = {at: pl.Series(batch[name]) for at, name in names.items()}
            yield _fields(values, columns).with_columns(
                pl.int_range(first, first + batch.num_rows).alias(LINE),
                pl.lit(None, pl.String).alias(FAULT),
            )
            first += batch.num_rows


def _text_cells(column: pa.Array) -> list[str]:
    """The values of a column of text. Any other shows only whether it holds numbers."""
    if "string" not in str(column.type):
        numbers = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        return ["0" if numbers else "other"] * len(column)
    return [str(value or "") for value in column.to_pylist()]


def _grid_batches(grid: Grid, layout: Layout, notes: list[str]) -> Iterator[pl.DataFrame]:
    batch = list(islice(grid.rows, _SAMPLE_ROWS))
    columns = layout.choose(grid.header, [cells for cells, _, _ in batch])
    notes += describe(grid.header, columns)
    batch += islice(grid.rows, _TEXT_BATCH_ROWS)
    while batch:
        rows, lines, faults = zip(*batch, strict=True)
        cells = list(zip(*rows, strict=True))
        values = {at: pl.Series(cells[at], dtype=pl.String) for at in chain(*columns.values())}
        yield _fields(values, columns).with_columns(
            pl.Series(LINE, lines, pl.Int64), pl.Series(FAULT, faults, pl.String)
        )
        batch = list(islice(grid.rows, _TEXT_BATCH_ROWS))


def _fields(values: Mapping[int, pl.Series], columns: Columns) -> pl.DataFrame:
    """Each field's column or, of several, the first cell in each row that is not blank."""

    def first_filled(positions: list[int]) -> pl.Series:
        texts = [pl.lit(values[at]).cast(pl.String).str.strip_chars() for at in positions]
        return pl.select(pl.coalesce(pl.when(~is_blank(t)).then(t) for t in texts)).to_series()

    return pl.DataFrame(
        {
            name: values[positions[0]] if len(positions) == 1 else first_filled(positions)
            for name, positions in columns.items()
        }
    )
