"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import re
from collections.abc import Sequence

import polars as pl

from flarepipe.errors import InputError
from flarepipe.tables.reading import FAULT, LINE, is_blank

_OTHER_MARK = {".": ",", ",": "."}


def ungrouped(text: pl.Expr) -> pl.Expr:
    """An identifier without what a spreadsheet adds to a number: ``12,192`` or ``12192.0``."""
    text = text.str.strip_chars().str.replace(r"^(\d\d?)[,.\s'’](\d{3})([.,]0+)?$", "$1$2")
    return text.str.replace(r"^(-?\d+)[.,]0+$", "$1")


class NumberReader:
    """Reads the batches of one file, which share one decimal mark."""

    def __init__(self, like: "NumberReader | None" = None) -> None:
        """It starts with the decimal mark that ``like`` has found, if any."""
        # For each decimal mark, the value that shows it.
        self._proofs: dict[str, str] = dict(like._proofs) if like else {}
        self._unreadable = 0
        self._first_unreadable: str | None = None

    def read(self, table: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """The table with these columns as Float64. What is no number is null; 5% is 0.05."""
        text = [name for name in columns if table.schema[name] == pl.String]
        plain = table.select(pl.col(name).cast(pl.Float64, strict=False) for name in text)
        if "," in self._proofs or any(
            not pl.select(is_blank(pl.lit(table[name].filter(plain[name].is_null()))).all()).item()
            for name in text
        ):
            plain = self._read_formatted(table, text)
        table = table.with_columns(plain.get_columns())
        return table.with_columns(pl.col(name).cast(pl.Float64, strict=False) for name in columns)

    def notes(self) -> list[str]:
        if not self._unreadable:
            return []
        return [
            f"Values that are no numbers, and count as missing: {self._unreadable:,} "
            f"(first {self._first_unreadable})."
        ]

    def _read_formatted(self, table: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
        table = table.with_columns(
            pl.when(pl.col(FAULT).is_null()).then(_tidy(pl.col(name))) for name in columns
        )
        mark = self._decimal_mark(table, columns)
        numbers = table.select(_number(pl.col(name), mark) for name in columns)
        for name in columns:
            lost = table.filter(numbers[name].is_null(), ~is_blank(pl.col(name)))
            self._unreadable += lost.height
            self._first_unreadable = self._first_unreadable or _example(lost, [name], "")
        return numbers

    def _decimal_mark(self, table: pl.DataFrame, columns: list[str]) -> str:
        """The mark that the file's values prove: ``1,5`` proves a comma, and ``1,500`` nothing."""
        with_comma = _example(table, columns, r"^[-+]?[\d.]*,[\d,.]*%?$")
        if not with_comma and not self._proofs:
            return "."
        for mark, other in _OTHER_MARK.items():
            point, group = re.escape(mark), re.escape(other)
            decimal = rf"^[-+]?[\d{group}]*{point}\d+%?$"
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


def _tidy(text: pl.Expr) -> pl.Expr:
    """Without spaces, and with a leading minus for ``−5``, ``(5)`` and ``5-``."""
    text = text.str.normalize("NFKC").str.replace_all(r"[\s'’°]", "").str.replace_all("−", "-")
    return text.str.replace(r"^\(([\d.,].*)\)$|^([\d.,].*)-$", "-${1}${2}")


def _example(
    table: pl.DataFrame, columns: list[str], pattern: str, unless: str = "^$"
) -> str | None:
    """The first value that matches ``pattern`` and not ``unless``, with its line."""
    for name in columns:
        column = pl.col(name).str
        found = table.select(LINE, name).filter(column.contains(pattern) & ~column.contains(unless))
        if found.height:
            return f"{found[name][0][:40]!r} on line {found[LINE][0]}"
    return None


def _number(text: pl.Expr, mark: str) -> pl.Expr:
    # Thousands are never grouped before an exponent, so there either mark is the decimal one.
    bare = text.str.replace_all(_OTHER_MARK[mark], "", literal=True)
    digits = pl.when(text.str.contains(r"\d[eE]")).then(text).otherwise(bare).str.replace(",", ".")
    return digits.str.replace("%$", "e-2").cast(pl.Float64, strict=False)
