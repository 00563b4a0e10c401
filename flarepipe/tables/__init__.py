"""Tables in users' own files: finding the columns, and reading their dates and numbers.

    table = read_table(path, Layout({"date": ("date", "day"), "p_m": ("p_m",)}, (("date",),)))
    table = TimeReader().read(table, ["date"])
    table = NumberReader().read(table, ["p_m"])

A table is text (CSV and the like), Parquet, Excel, JSON or ECSV.
Errors do not name the file; wrap the calls in ``naming(path)``.
"""

from flarepipe.tables.dates import DateOrder, TimeReader
from flarepipe.tables.layout import Layout
from flarepipe.tables.numbers import NumberReader
from flarepipe.tables.reading import (
    FAULT,
    LINE,
    check_file,
    check_rows,
    is_blank,
    naming,
    read_batches,
    read_table,
)
from flarepipe.tables.tally import Tally
from flarepipe.tables.text import open_text

__all__ = [
    "FAULT",
    "LINE",
    "DateOrder",
    "Layout",
    "NumberReader",
    "Tally",
    "TimeReader",
    "check_file",
    "check_rows",
    "is_blank",
    "naming",
    "open_text",
    "read_batches",
    "read_table",
]
