"""Commands that issue, score and publish forecasts, and test them on the past."""

import json
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from flarepipe.cli.common import PARAMETERS_HELP, names_in, open_store, time_option
from flarepipe.console import say
from flarepipe.errors import InputError, NotEnoughDataError, writing_to

app = typer.Typer()

Start = Annotated[datetime, time_option("The first issue time.")]
End = Annotated[datetime, time_option("The end of the period, excluded.")]
Every = Annotated[str, typer.Option(help="Hours or days between issues: 6h, 1d.")]


@app.command()
def forecast(
    at: Annotated[datetime | None, time_option("The issue time. Default: this hour.")] = None,
) -> None:
    """Issue a forecast from the store."""
    from flarepipe.forecast.issue import issue_forecast
    from flarepipe.forecast.table import print_forecast

    print_forecast(issue_forecast(*open_store(), at, publish_gaps=False))


@app.command()
def backtest(
    start: Start,
    end: End,
    out: Annotated[Path, typer.Option(help="Parquet file; the scores go beside it as JSON.")],
    every: Every = "24h",
    swpc: Annotated[
        Path | None,
        typer.Option(help="SWPC's forecasts, as for `import swpc`. Default: those in the store."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID", help="Default: in service. Repeat it to compare others with the first."
        ),
    ] = None,
    with_files: Annotated[
        list[str] | None,
        typer.Option(
            "--with",
            metavar="NAME=FILE",
            help="Your own predictions: a table of issue_time, horizon_hours, scope, harpnum and "
            "any of p_c, p_m and p_x. Repeatable.",
        ),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Print every score, too.")] = False,
) -> None:
    """Score the forecasts that a model would have issued, beside SWPC's and your own."""
    files = [_named_file(text) for text in with_files or ()]
    scores_file = _scores_file(out, [path for _, path in files] + ([swpc] if swpc else []))

    from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
    from flarepipe.inputs.past import parse_step
    from flarepipe.model import registry
    from flarepipe.verification import printing
    from flarepipe.verification.hindcast import compare

    store, settings = open_store()
    cards = [registry.read_card(store, model_id) for model_id in model or ()]
    cards = cards or [registry.serving_card(store, settings.flux_scale)]
    for card in cards:
        registry.check_scale(card, settings.flux_scale)
    result = compare(store, cards, start, end, every=parse_step(every), files=files, swpc_file=swpc)
    with writing_to(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        result.forecasts.write_parquet(out)
        scores_file.write_text(json.dumps(result.scores, indent=1))
    if result.forecasts["synthetic"].any():
        say(SYNTHETIC_NOTICE)
    if full:
        printing.print_tables(result.scores)
    printing.print_summary(result.scores, result.rivals)
    for note in result.notes:
        say(note)
    say(f"Ours is {cards[0].id}. Forecasts: {out}. All scores: {scores_file}, or --full.")


@app.command()
def inputs(
    start: Start,
    end: End,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For regions.parquet and sun.parquet.")],
    every: Every = "24h",
    horizon_hours: Annotated[
        int, typer.Option(help="The period of the outcomes; 48 is day 2, and 72 day 3.")
    ] = 24,
    parameters: Annotated[str | None, typer.Option(help=PARAMETERS_HELP)] = None,
) -> None:
    """Write what a forecast at each time may know, with its keys and what then happened."""
    from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
    from flarepipe.verification.input_tables import input_batches, write_batches

    store, _ = open_store()
    batches = input_batches(store, start, end, every, horizon_hours, names_in(parameters))
    with writing_to(out):
        written = write_batches(batches, out)
    if store.synthetic:
        say(SYNTHETIC_NOTICE)
    for path, rows in written.items():
        say(f"{rows:,} rows in {path}")


def _named_file(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not path:
        raise InputError(f"--with takes NAME=FILE, as in mine=predictions.csv, not {text!r}.")
    return name.strip(), Path(path).expanduser()  # a shell leaves the ~ after an equals sign


def _scores_file(out: Path, read: list[Path]) -> Path:
    """The file beside ``out``. Refuses an ``out`` that would overwrite a file to be read."""
    if out.is_dir():
        raise InputError(f"--out takes a file, and {out} is a folder.")
    scores_file = out.with_suffix(".scores.json")
    for path in read:
        if path.resolve() in (out.resolve(), scores_file.resolve()):
            raise InputError(f"--out would overwrite {path}.")
    return scores_file


@app.command()
def verify() -> None:
    """Score past forecasts against the flares that followed."""
    from flarepipe import verification
    from flarepipe.forecast.archive import last_issue_time
    from flarepipe.verification.record import print_records, track_records

    store, settings = open_store()
    if last_issue_time(store) is None:
        raise NotEnoughDataError(
            f"{store.home} has no forecast to verify. `flarepipe run` issues today's."
        )
    changed = verification.verify(store, settings)
    say(f"{changed:,} outcomes are new or revised in {store.verification.location()}")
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
    from flarepipe import site

    say(f"Page: {site.publish(*open_store(), at, everything=everything)}")
