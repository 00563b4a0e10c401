"""The command line. Commands import their stage when they run, so that start-up stays fast."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from flarepipe.cli import fetching, forecasting, importing, modelling, operating
from flarepipe.errors import FlarepipeError
from flarepipe.version import VERSION

app = typer.Typer(
    help="Solar-flare forecasts from SHARP magnetic parameters and flare history.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in operating, fetching, importing, modelling, forecasting:
    app.add_typer(group.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"flarepipe {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # The libraries' imports make a million objects that stay. By default Python searches them for
    # garbage again and again as they arrive, and at exit, which adds seconds to a command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in sys.stdout, sys.stderr:
        # Under cron or a service manager these may take only ASCII.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="flarepipe")
    except FlarepipeError as error:
        sys.exit(f"Error: {error}")
