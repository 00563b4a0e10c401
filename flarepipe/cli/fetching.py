"""Commands that fetch from outside services."""

import logging
from datetime import datetime
from typing import Annotated

import typer

from flarepipe.cli.common import open_store, time_option
from flarepipe.errors import InputError, SourceError

app = typer.Typer()


@app.command()
def fetch(
    start: Annotated[datetime, time_option("The first day.")],
    end: Annotated[datetime, time_option("The day after the last.")],
    nrt: Annotated[bool, typer.Option("--nrt", help="Fetch the near-real-time series.")] = False,
    lorentz: Annotated[
        bool, typer.Option("--lorentz", help="Add the seven parameters of cgem.lorentz.")
    ] = False,
) -> None:
    """Backfill SHARP records and flares. Days that are stored and settled are skipped."""
    from flarepipe.console import notice, say
    from flarepipe.flares.fetch import fetch_flares
    from flarepipe.sharp.fetch import check_period, fetch_lorentz, fetch_sharp

    if nrt and lorentz:
        raise InputError(
            "cgem.lorentz has no near-real-time version: leave out --nrt or --lorentz."
        )
    check_period(start, end)
    logging.basicConfig()  # or drms, on import, turns on every library's INFO messages
    store, settings = open_store()

    failures = []
    try:
        say(f"SHARP: {fetch_sharp(store, settings, start, end, 'nrt' if nrt else 'definitive')}.")
        if lorentz:
            say(f"Lorentz forces: {fetch_lorentz(store, settings, start, end)}.")
    except SourceError as error:
        failures.append(str(error))
    flares = fetch_flares(store, settings, start, end)
    say(f"Flares: {flares.changed:,} rows new or revised.")
    for service, count in flares.rejected.items():
        if count:
            notice(f"{count:,} of the {flares.rows[service]:,} rows from {service} were unusable.")
    if failures := [*failures, *flares.failures.values()]:
        raise SourceError("; ".join(failures) + ". What arrived is stored; run this again later.")
