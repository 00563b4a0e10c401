"""Commands that score past forecasts and write the page."""

from datetime import datetime
from typing import Annotated

import typer

from flarepipe.cli.common import open_store, time_option
from flarepipe.errors import NotEnoughDataError

app = typer.Typer()


@app.command()
def verify() -> None:
    """Score past forecasts against the flares that followed."""
    from flarepipe import console, verification
    from flarepipe.forecast.archive import last_issue_time
    from flarepipe.verification.record import print_records, track_records

    store, settings = open_store()
    if last_issue_time(store) is None:
        raise NotEnoughDataError(
            f"{store.home} has no forecast to verify. `flarepipe run` issues today's."
        )
    changed = verification.verify(store, settings)
    console.say(f"{changed:,} outcomes are new or revised in {store.verification.location()}")
    print_records(track_records(store))


@app.command()
def publish(
    at: Annotated[
        datetime | None, time_option("Show the forecast that stood then. Default: the newest.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also write every daily page that the archive lacks.")
    ] = False,
) -> None:
    """Write the page, the archive of daily pages, and the files for programs."""
    from flarepipe import console, site

    console.say(f"Page: {site.publish(*open_store(), at, everything=everything)}")
