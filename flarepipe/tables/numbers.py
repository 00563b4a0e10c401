"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import re
from collections.abc import Sequence

import polars as pl

from flarepipe.errors import InputError
from flarepipe.tables.reading import FAULT, LINE

_OTHER_MARK = {".": ",", ",": "."}


def ungrouped(text: pl.Expr) -> pl.Expr:
    """An identifier without what a spreadsheet adds to a number: ``12,192`` or ``12192.0``."""
    text = text.str.strip_chars().str.replace(r"^(\d\d?)[,.\s'’](\d{3})([.,]0+)?$", "$1$2")
    return text.str.replace(r"^(-?\d+)[.,]0+$", "$1")


class NumberReader:
    """Reads the batches of one file, which share one decimal mark."""

    def __init__(self) -> None:
        self._proofs: dict[str, str] = {}  # decimal mark: the value that shows it

    def read(self, table: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """The table with these columns as Float64. What is no number is null; 5% is 0.05."""
        text = [name for name in columns if table.schema[name] == pl.String]
        plain = table.select(pl.col(name).cast(pl.Float64, strict=False) for name in text)
        odd = any(plain[name].null_count() > table[name].null_count() for name in text)
        if odd or "," in self._proofs:
            table = table.with_columns(
                pl.col(text).str.replace_all(r"[\s'’]", "").str.replace("−", "-", literal=True)
            )
            mark = self._decimal_mark(table, text)
            table = table.with_columns(_number(pl.col(name), mark) for name in text)
        else:
            table = table.with_columns(plain.get_columns())
        return table.with_columns(pl.col(name).cast(pl.Float64, strict=False) for name in columns)

    def _decimal_mark(self, table: pl.DataFrame, columns: list[str]) -> str:
        table = table.filter(pl.col(FAULT).is_null())
        with_comma = _example(table, columns, r"^[-+]?[\d.]*,[\d,.]*([eE][-+]?\d+)?%?$")
        if not with_comma and not self._proofs:
            return "."
        for mark, other in _OTHER_MARK.items():
            point, group = re.escape(mark), re.escape(other)
            decimal = rf"^[-+]?[\d{group}]*{point}\d+([eE][-+]?\d+)?%?$"
            grouped = rf"^[-+]?[1-9]\d{{0,2}}{point}\d{{3}}$"
            if mark not in self._proofs and (proof := _example(table, columns, decimal, grouped)):
                self._proofs[mark] = proof
        if len(self._proofs) == 2:
            raise InputError(
                f"it mixes decimal points and commas: {' and '.join(self._proofs.values())}. "
                "Use one of them throughout."
            )
        if not self._proofs:
            raise InputError(
                f"the comma of {with_comma} may mark decimals or thousands. "
                "Save the file with decimal points and no thousands separators."
            )
        return next(iter(self._proofs))


def _example(
    table: pl.DataFrame, columns: list[str], pattern: str, unless: str = "^$"
) -> str | None:
    for name in columns:
        column = pl.col(name).str
        found = table.select(LINE, name).filter(column.contains(pattern) & ~column.contains(unless))
        if found.height:
            return f"{found[name][0][:40]!r} on line {found[LINE][0]}"
    return None


def _number(text: pl.Expr, mark: str) -> pl.Expr:
    digits = text.str.replace_all(_OTHER_MARK[mark], "", literal=True).str.replace(",", ".")
    return digits.str.replace("%$", "e-2").cast(pl.Float64, strict=False)
