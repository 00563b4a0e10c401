"""Commands that build datasets, and train models."""

from datetime import datetime
from typing import Annotated

import typer

from flarepipe.cli.common import PARAMETERS_HELP, open_store, time_option
from flarepipe.cli.models import models, say_decision
from flarepipe.errors import NotEnoughDataError

app = typer.Typer()
app.add_typer(models, name="models")


@app.command()
def dataset(
    name: Annotated[str, typer.Option(help="The dataset's folder under datasets/.")] = "default",
    nrt: Annotated[
        bool | None,
        typer.Option("--nrt/--definitive", help="The series. A new dataset is definitive."),
    ] = None,
    parameters: Annotated[str | None, typer.Option(help=PARAMETERS_HELP)] = None,
) -> None:
    """Build or update the labeled windows. A dataset keeps the settings that are not given."""
    from flarepipe import console
    from flarepipe.dataset.keeping import update_dataset
    from flarepipe.dataset.sheet import LABELS, SYNTHETIC_NOTICE

    store, settings = open_store()
    sheet = update_dataset(
        store,
        settings,
        name,
        series={True: "nrt", False: "definitive", None: None}[nrt],
        parameters=parameters and parameters.replace(",", " ").split(),
    )
    spec = sheet.spec
    if not sheet.windows:
        raise NotEnoughDataError(
            f"{sheet.why_empty()} FLAREPIPE_PARAMETERS chooses the parameters."
        )
    if sheet.synthetic:
        console.say(SYNTHETIC_NOTICE)
    title = (
        f"{sheet.windows:,} windows in {store.dataset(name).location()} ({spec.flux_scale} scale)"
    )
    console.print_table(title, ["Horizon", "Year", *LABELS], sheet.label_rows())
    for line in sheet.losses():
        console.say(line)
    if sheet.unlabelled_months:
        console.say(f"Months with unknown labels: {len(sheet.unlabelled_months)}; see datasheet.md")


@app.command()
def train(
    until: Annotated[datetime | None, time_option("Use only what was known before this.")] = None,
    promote: Annotated[
        bool, typer.Option("--promote", help="Put the model in service without the gate.")
    ] = False,
    dataset: Annotated[str, typer.Option(help="The dataset to train on.")] = "default",
    family: Annotated[
        str,
        typer.Option(
            "--family",
            "--configuration",
            help="service, paper, logistic, logistic_history, or one that a package offers.",
        ),
    ] = "service",
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    require_gpu: Annotated[
        bool, typer.Option("--require-gpu", help="Fail rather than train on the CPU.")
    ] = False,
) -> None:
    """Train and register a model, and let the gate decide on it."""
    from flarepipe import console
    from flarepipe.model.registry import serving_id, why_not_live
    from flarepipe.training.train import train as run

    store, settings = open_store()
    result = run(
        store,
        settings,
        until=until,
        promote=promote,
        dataset=dataset,
        family=family,
        seed=seed,
        require_gpu=require_gpu,
    )
    for heading, value in result.card.facts():
        console.say(f"{heading}: {value}")
    say_decision(result.decision)
    can_serve = not why_not_live(store, result.card)
    if can_serve and serving_id(store, settings.flux_scale) != result.card.id:
        since = "It has been withdrawn since. " * result.decision.promoted
        console.say(f"{since}`flarepipe models promote {result.card.id}` puts it in service.")
