"""Excel, JSON and ECSV files, which a library reads whole, as tables of text."""

import json
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from flarepipe.errors import InputError
from flarepipe.tables.archives import check_unpacked, whole_text
from flarepipe.tables.layout import Cells, Layout
from flarepipe.tables.text import HEADER_LINES, Grid, find_header, is_data

_LIMIT = 200_000_000, "That is for Excel, JSON and ECSV. Save it as CSV or Parquet."


def read_workbook(path: Path, layout: Layout) -> Grid:
    """The sheet whose header has the required columns."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_unpacked(sum(member.file_size for member in archive.infolist()), *_LIMIT)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in book.sheet_names
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"this is no readable workbook ({error}). Unpack a zip file.") from None
    grids, scores = {}, {}
    for name, values in sheets.items():
        rows = [[_text(value) for value in row] for row in values]
        if any(map(any, rows[:HEADER_LINES])):
            scores[name], at = find_header(rows[:HEADER_LINES], layout)
            grids[name] = _grid(rows[at], rows[at + 1 :], first_line=at + 2)
    if not grids:
        raise InputError("it is empty.")
    fitting = [name for name, grid in grids.items() if layout.fits(grid.header)]
    if len(fitting) > 1:
        raise InputError(
            f"the sheets {fitting[0]!r} and {fitting[1]!r} both hold such a table. "
            "Save each one that you want as a file of its own."
        )
    return grids[max(fitting or grids, key=scores.__getitem__)]


def read_json(path: Path, layout: Layout) -> Grid:
    """An array of objects, on its own or, as HEK sends it, within an object."""
    try:
        data = json.loads(whole_text(path, *_LIMIT))
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid JSON: {error}.") from None
    arrays = [
        value
        for value in (data.values() if isinstance(data, dict) else [data])
        if isinstance(value, list) and value and all(isinstance(row, dict) for row in value)
    ]
    if len(arrays) > 1:
        arrays = [array for array in arrays if layout.fits(list(array[0]))]
    if len(arrays) != 1:
        raise InputError('JSON must hold one array with an object for each row: [{"a": 1}, ...].')
    header = list(dict.fromkeys(key for row in arrays[0] for key in row))
    return _grid(header, ([_text(row.get(key)) for key in header] for row in arrays[0]))


def read_ecsv(path: Path) -> Grid:
    from astropy.table import Table  # slow to import

    try:
        table = Table.read(whole_text(path, *_LIMIT).splitlines(), format="ascii.ecsv")
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"this is not valid ECSV: {str(error).splitlines()[0]}") from None
    # tolist gives None for a masked cell. Columns of times and coordinates lack it.
    columns = (
        c.tolist() if hasattr(c, "mask") and hasattr(c, "tolist") else c for c in table.itercols()
    )
    return _grid(table.colnames, (list(map(_text, row)) for row in zip(*columns, strict=True)))


def _grid(header: Cells, rows: Iterable[Cells], first_line: int = 1) -> Grid:
    numbered = enumerate(rows, first_line)
    return Grid(header, ((cells, line, None) for line, cells in numbered if is_data(cells, header)))


def _text(value: Any) -> str:
    text = "" if value is None else str(value)
    return text.removesuffix(".0") if isinstance(value, float) else text
