"""Commands for researchers: the paper's experiments, and importing benchmark data."""

from pathlib import Path
from typing import Annotated

import typer

from flarepipe.cli.common import open_store
from flarepipe.cli.importing import commands as import_commands

app = typer.Typer()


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
    from flarepipe import console
    from flarepipe.experiment.plan import FULL, QUICK, TASK_TITLES
    from flarepipe.experiment.run import run_experiment

    plan = QUICK if quick else FULL
    results = run_experiment(open_store()[0], out, plan, dataset=dataset, jobs=jobs)

    from flarepipe.experiment.report import accuracy_table  # needs the extra, now known present

    for warning in results.warnings:
        console.say(warning)
    for task in results.tasks:
        classes = ", ".join(results.population.class_names(task))
        tested = results.main.filter(task=task)["n_test"].min()
        title = f"{TASK_TITLES[task]} task: {classes}; at least {tested!s} test windows"
        console.print_table(title, *accuracy_table(results, task))
    console.say(f"Tables and figures: {out / 'summary.md'}")


@import_commands.command("swan-sf")
def swan_sf(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", show_default=False)],
    name: Annotated[str, typer.Option(help="The dataset's folder under datasets/.")] = "swan-sf",
    classes: Annotated[
        str | None, typer.Option(help="For .npz labels 0, 1, ...: their classes, as X,M,BC,Q.")
    ] = None,
    horizon_hours: Annotated[
        int | None,
        typer.Option(min=1, max=240, help="What the labels cover. Default: 24, or 12 for .npz."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace an earlier import of this name.")
    ] = False,
) -> None:
    """Load SWAN-SF instances (folders, tar files) or .npz arrays as a dataset.

    A dataset may have up to 2 million instances, an instance file 1 MB, and an array 20 GB.
    """
    from flarepipe import console
    from flarepipe.dataset.sheet import LABELS
    from flarepipe.swan.importing import import_instances

    store, _ = open_store()
    sheet, notes = import_instances(
        store,
        paths,
        name,
        classes=classes.replace(",", " ").split() if classes else None,
        horizon_hours=horizon_hours,
        replace=replace,
    )
    title = f"{sheet.windows:,} instances in {store.dataset(name).location()}"
    rows = ([hours, year or None, *counts] for hours, year, *counts in sheet.label_rows())
    console.print_table(title, ["Horizon", "Year", *LABELS], rows)
    for line in notes:
        console.say(line)
