"""Commands that build datasets, and train and manage models."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from flarepipe.cli.common import PARAMETERS_HELP, open_store, time_option
from flarepipe.errors import NotEnoughDataError, StoreError

if TYPE_CHECKING:
    from flarepipe.model.service import Decision

app = typer.Typer()
models = typer.Typer()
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
            "--family", "--configuration", help="service, paper, logistic or logistic_history."
        ),
    ] = "service",
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    require_gpu: Annotated[
        bool, typer.Option("--require-gpu", help="Fail rather than train on the CPU.")
    ] = False,
) -> None:
    """Train and register a model, and let the gate decide on it."""
    from flarepipe import console
    from flarepipe.model.registry import serving_id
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
    _say_decision(result.decision)
    if serving_id(store, settings.flux_scale) != result.card.id:
        since = "It has been withdrawn since. " * result.decision.promoted
        console.say(f"{since}`flarepipe models promote {result.card.id}` puts it in service.")


@models.callback(invoke_without_command=True)
def manage_models(context: typer.Context) -> None:
    """List, show, promote or roll back models."""
    if context.invoked_subcommand is None:
        list_models()


@models.command("list")
def list_models() -> None:
    """List the models, and the last decision on each."""
    from flarepipe import console
    from flarepipe.model import registry

    store, settings = open_store()
    bundled, service = registry.bundled_card(), registry.read_service(store)
    known = settings.flux_scale not in service.lost
    serving = registry.serving_id(store, settings.flux_scale) if known else None
    cards = {card.id: card for card in (bundled, *registry.list_cards(store))}
    reasons = {bundled.id: "Bundled with flarepipe."}
    reasons |= {d.model_id: d.reason for d in service.decisions}
    console.print_table(
        "Models (* is in service)",
        ["", "Id", "Trained on", "Windows", "Flux scale", "Decision"],
        (
            [
                "*" if (card.id, card.spec.flux_scale) == (serving, settings.flux_scale) else "",
                card.id,
                f"{card.train_start:%Y-%m-%d} to {card.train_end:%Y-%m-%d}",
                f"{card.windows:,}{' synthetic' if card.synthetic else ''}",
                card.spec.flux_scale,
                reasons.get(card.id),
            ]
            for card in cards.values()
        ),
    )
    # The list comes before any error, since an operator needs it to choose another model.
    if serving and serving not in store.models.folders() and serving not in cards:
        raise StoreError(
            f"Model {serving} is in service, but {store.model(serving).location()} is gone. "
            "Restore it, or run `flarepipe models promote ID`."
        )
    registry.serving_card(store, settings.flux_scale)


@models.command()
def show(model_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None) -> None:
    """Print a model's card and the decisions on it. Default: the model in service."""
    from flarepipe import console
    from flarepipe.model import registry

    store, settings = open_store()
    card = (
        registry.read_card(store, model_id)
        if model_id
        else registry.serving_card(store, settings.flux_scale)
    )
    for heading, value in card.facts():
        console.say(f"{heading}: {value}")
    for decision in registry.read_service(store).decisions:
        if decision.model_id == card.id:
            _say_decision(decision)


@models.command()
def promote(model_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Put a model in service."""
    from flarepipe.model import registry

    store, settings = open_store()
    _say_decision(registry.promote(store, model_id, settings.flux_scale))


@models.command()
def rollback() -> None:
    """Return to the model that served before the present one."""
    from flarepipe.model import registry

    store, settings = open_store()
    _say_decision(registry.roll_back(store, settings.flux_scale))


def _say_decision(decision: "Decision") -> None:
    from flarepipe.console import say

    verdict = "put in service" if decision.promoted else "not put in service"
    say(f"{decision.time:%Y-%m-%d %H:%M} {decision.model_id} {verdict}. {decision.reason}")
    for c in decision.comparisons:
        say(
            f"  Brier gain over {c.rival}, {c.flare_class}+: {c.gain:+.5f} "
            f"[{c.low:+.5f}, {c.high:+.5f}], {c.flaring_regions} flaring regions"
        )
