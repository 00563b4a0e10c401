"""Commands that fetch from outside services."""

import logging
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from flarepipe.cli.common import open_store, read_settings, time_option
from flarepipe.console import notice, say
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
    """Backfill SHARP records (from 2010), flares and SWPC's bulletins (from 1996).

    Days that are stored and settled are skipped.
    """
    from flarepipe.backfill import check_period, chosen_series, fetch_period
    from flarepipe.clock import guard_clock
    from flarepipe.sharp.fetch import Fetched
    from flarepipe.sources.clock import confirm_clock

    series = chosen_series(nrt=nrt, lorentz=lorentz)
    logging.basicConfig()  # or drms, on import, turns on every library's INFO messages
    store, settings = open_store()
    try:
        check_period(start, end)
    except InputError:
        confirm_clock(settings)  # to a clock that is behind, a sound period lies in the future
        raise
    guard_clock(store, settings)

    result = fetch_period(store, settings, (start, end), series, lorentz=lorentz)
    for what, months in result.fetched.items():
        say(f"{what}: {sum(months.values(), Fetched())}.")
    flares = result.flares
    say(f"Flares: {flares.changed:,} rows new or revised.")
    for service, count in flares.rejected.items():
        if count:
            notice(f"{count:,} of the {flares.rows[service]:,} rows from {service} were unusable.")
    if result.bulletin_failure:
        notice(f"Bulletins are missing: {result.bulletin_failure}")
    else:
        say(f"Bulletins: {result.bulletins:,} days new or completed.")
    if failures := list(filter(None, [result.jsoc_failure, *flares.failures.values()])):
        raise SourceError("; ".join(failures) + ". What arrived is stored; run this again later.")


@app.command()
def check(
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the replies here, for a bug report.")
    ] = None,
) -> None:
    """Ask each service for a little, and report what is not as expected. Exits with 1 if any is."""
    from flarepipe.check import check_services, clock_verdict, save_replies

    logging.basicConfig()  # as in `fetch`
    settings, results = read_settings(), []
    for result in check_services(settings):
        say(str(result))
        results.append(result)
        if save:
            save_replies(save, result.name, result.replies)
    clock_is_right, line = clock_verdict(results)
    say(line)
    if save:
        say(f"The replies are in {save}")
    raise typer.Exit(0 if clock_is_right and not any(r.finding.mismatches for r in results) else 1)
