"""What the commands share."""

from typing import TYPE_CHECKING, Any

import typer

from flarepipe.times import as_utc

if TYPE_CHECKING:
    from flarepipe.settings import Settings
    from flarepipe.store import Store

PARAMETERS_HELP = (
    "Names with commas: JSOC's, your own, 'default' for the usual 17, or 'all' for the paper's 25."
)


def time_option(description: str) -> Any:
    return typer.Option(parser=as_utc, metavar="TIME", help=description)


def open_store() -> tuple["Store", "Settings"]:
    from flarepipe.settings import load_settings
    from flarepipe.store import Store

    settings = load_settings()
    return Store(settings.home), settings
