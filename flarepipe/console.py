"""Terminal output: results on standard output, progress and notices on standard error."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

T = TypeVar("T")

# Markup is off so that text from files and services stays text.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(message: str) -> None:
    out.print(message, soft_wrap=True)


def notice(message: str) -> None:
    err.print(message, soft_wrap=True)


def progress(items: Sequence[T], description: str) -> Iterator[T]:
    """Iterate, under a progress bar when standard error is a terminal."""
    yield from track(items, description, console=err, transient=True, disable=not err.is_terminal)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*("-" if cell is None else str(cell) for cell in row))
    say(title)
    # A pipe or a log has no width to fit, so rows stay on one line there.
    (out if out.is_terminal else Console(markup=False, emoji=False, width=400)).print(table)
