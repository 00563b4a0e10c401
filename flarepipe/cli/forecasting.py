"""Commands that issue forecasts and test them on the past."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from flarepipe.cli.common import PARAMETERS_HELP, open_store, time_option
from flarepipe.errors import InputError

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

    from flarepipe import console
    from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
    from flarepipe.model import registry
    from flarepipe.verification import printing
    from flarepipe.verification.comparison import compare
    from flarepipe.verification.schedule import parse_step

    store, settings = open_store()
    cards = [registry.read_card(store, model_id) for model_id in model or ()]
    cards = cards or [registry.serving_card(store, settings.flux_scale)]
    for card in cards:
        registry.check_scale(card, settings.flux_scale)
    result = compare(store, cards, start, end, every=parse_step(every), files=files, swpc_file=swpc)
    with _writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        result.forecasts.write_parquet(out)
        scores_file.write_text(json.dumps(result.scores, indent=1))
    if result.forecasts["synthetic"].any():
        console.say(SYNTHETIC_NOTICE)
    if full:
        printing.print_tables(result.scores)
    printing.print_summary(result.scores, result.rivals)
    for note in result.notes:
        console.say(note)
    console.say(f"Ours is {cards[0].id}. Forecasts: {out}. All scores: {scores_file}, or --full.")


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
    from flarepipe import console
    from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
    from flarepipe.verification.input_tables import input_batches, write_batches

    store, _ = open_store()
    names = parameters.replace(",", " ").split() if parameters else None
    batches = input_batches(store, start, end, every, horizon_hours, names)
    with _writing(out):
        written = write_batches(batches, out)
    if store.synthetic:
        console.say(SYNTHETIC_NOTICE)
    for path, rows in written.items():
        console.say(f"{rows:,} rows in {path}")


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


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror or error}") from None
