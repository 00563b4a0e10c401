"""Commands that build datasets, train models and run the paper's experiments."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from flarepipe.cli.common import PARAMETERS_HELP, SERIES_OF_FLAG, names_in, open_store, time_option
from flarepipe.cli.models import models, say_card
from flarepipe.console import print_table, say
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
    from flarepipe.dataset.build import update_dataset
    from flarepipe.dataset.sheet import LABELS, SYNTHETIC_NOTICE

    store, settings = open_store()
    sheet = update_dataset(
        store, settings, name, series=SERIES_OF_FLAG[nrt], parameters=names_in(parameters)
    )
    spec = sheet.spec
    if not sheet.windows:
        raise NotEnoughDataError(
            f"{sheet.why_empty()} FLAREPIPE_PARAMETERS chooses the parameters."
        )
    if sheet.synthetic:
        say(SYNTHETIC_NOTICE)
    title = (
        f"{sheet.windows:,} windows in {store.dataset(name).location()} ({spec.flux_scale} scale)"
    )
    print_table(title, ["Horizon", "Year", *LABELS], sheet.label_rows())
    for line in sheet.losses():
        say(line)
    if sheet.unlabelled_months:
        say(f"Months with unknown labels: {len(sheet.unlabelled_months)}; see datasheet.md")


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
    say_card(result.card, [result.decision])
    can_serve = not why_not_live(store, result.card)
    if can_serve and serving_id(store, settings.flux_scale) != result.card.id:
        since = "It has been withdrawn since. " * result.decision.promoted
        say(f"{since}`flarepipe models promote {result.card.id}` puts it in service.")


@app.command()
def experiment(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where results go. A stopped run resumes from it.")
    ],
    quick: Annotated[
        bool, typer.Option("--quick", help="One seed, a small sample and short training.")
    ] = False,
    dataset: Annotated[str, typer.Option(metavar="NAME", help="The dataset to use.")] = "default",
    jobs: Annotated[int, typer.Option(min=1, max=15, help="Processes, of one core each.")] = 1,
) -> None:
    """Run the GCN-LSTM paper's experiments under a random, a region and a chronological split."""
    from flarepipe.experiment.plan import FULL, QUICK, TASK_TITLES
    from flarepipe.experiment.run import run_experiment

    plan = QUICK if quick else FULL
    results = run_experiment(open_store()[0], out, plan, dataset=dataset, jobs=jobs)

    from flarepipe.experiment.report import accuracy_table  # needs the extra, now known present

    for warning in results.warnings:
        say(warning)
    for task in results.tasks:
        classes = ", ".join(results.population.class_names(task))
        tested = results.main.filter(task=task)["n_test"].min()
        title = f"{TASK_TITLES[task]} task: {classes}; at least {tested!s} test windows"
        print_table(title, *accuracy_table(results, task))
    say(f"Tables and figures: {out / 'summary.md'}")
