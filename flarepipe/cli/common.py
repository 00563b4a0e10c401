"""What the commands share."""

from typing import TYPE_CHECKING, Any

import typer

from flarepipe.parameters import Series
from flarepipe.times import as_utc

if TYPE_CHECKING:
    from flarepipe.settings import Settings
    from flarepipe.store import Store

#: What ``--nrt/--definitive`` says.
SERIES_OF_FLAG: dict[bool | None, Series | None] = {True: "nrt", False: "definitive", None: None}
PARAMETERS_HELP = (
    "Names with commas: JSOC's, your own, 'default' for the usual 17, or 'all' for the paper's 25."
)


def time_option(description: str) -> Any:
    return typer.Option(parser=as_utc, metavar="TIME", help=description)


def read_settings() -> "Settings":
    from flarepipe.settings import load_settings

    return load_settings()


def open_store() -> tuple["Store", "Settings"]:
    from flarepipe.store import Store

    return Store((settings := read_settings()).home), settings


def names_in(text: str | None) -> list[str] | None:
    return text.replace(",", " ").split() if text else None
