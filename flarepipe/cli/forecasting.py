"""Commands that issue forecasts and test them on the past."""

import json
import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from flarepipe.cli.common import open_store, time_option
from flarepipe.errors import InputError

app = typer.Typer()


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
    start: Annotated[datetime, time_option("The first issue time.")],
    end: Annotated[datetime, time_option("The end of the period, excluded.")],
    out: Annotated[Path, typer.Option(help="Parquet file; the scores go beside it as JSON.")],
    every: Annotated[str, typer.Option(help="Hours or days between issues: 6h, 1d.")] = "24h",
    swpc: Annotated[
        Path | None, typer.Option(help="SWPC's full-disk forecasts: columns date, p_m and p_x.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="A model's id. Default: in service.")] = None,
) -> None:
    """Score the forecasts that a model would have issued."""
    step = _step(every)
    if out.is_dir():
        raise InputError(f"--out takes a file, and {out} is a folder.")
    if swpc and out.resolve() == swpc.resolve():
        raise InputError(f"--out would overwrite {swpc}.")

    from flarepipe import console
    from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
    from flarepipe.model import registry
    from flarepipe.swpc.importing import read_swpc_files
    from flarepipe.verification import hindcast, report
    from flarepipe.verification.swpc import add_swpc

    store, settings = open_store()
    official = read_swpc_files([swpc]) if swpc else None
    card = (
        registry.read_card(store, model)
        if model
        else registry.serving_card(store, settings.flux_scale)
    )
    registry.check_scale(card, settings.flux_scale)
    forecasts = hindcast.backtest(store, card, start, end, every=step)
    forecasts = add_swpc(store, forecasts, official)
    entries = report.score_forecasts(forecasts)
    scores_file = out.with_suffix(".scores.json")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        forecasts.write_parquet(out)
        scores_file.write_text(json.dumps(entries, indent=1))
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror or error}") from None
    if forecasts["synthetic"].any():
        console.say(SYNTHETIC_NOTICE)
    report.print_scores(entries)
    console.say(f"\nModel {card.id}. Forecasts: {out}. Scores: {scores_file}")


def _step(text: str) -> timedelta:
    if not (match := re.fullmatch(r"([1-9]\d{0,3}) ?([hd])", text.strip().lower())):
        raise InputError(f"--every takes whole hours or days, as in 6h or 1d, not {text!r}.")
    return timedelta(hours=int(match[1]) * (24 if match[2] == "d" else 1))
