"""Commands that manage the registered models."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from flarepipe.cli.common import open_store
from flarepipe.console import print_table, say
from flarepipe.errors import NotEnoughDataError, StoreError

if TYPE_CHECKING:
    from flarepipe.model.card import Card
    from flarepipe.model.service import Decision

ModelId = Annotated[str, typer.Argument(metavar="ID")]
models = typer.Typer()
shadow = typer.Typer(help="Run models live beside the one in service.", no_args_is_help=True)
models.add_typer(shadow, name="shadow")


@models.callback(invoke_without_command=True)
def manage_models(context: typer.Context) -> None:
    """List, show, promote or roll back models, and run others as shadows."""
    if context.invoked_subcommand is None:
        list_models()


@models.command("list")
def list_models() -> None:
    """List the models, the last decision on each, and how the shadows do."""
    from flarepipe.model import registry
    from flarepipe.shadows.league import print_league

    store, settings = open_store()
    bundled, service = registry.bundled_card(), registry.read_service(store)
    known = settings.flux_scale not in service.lost
    serving = registry.serving_id(store, settings.flux_scale) if known else None
    cards = {card.id: card for card in (bundled, *registry.list_cards(store))}
    reasons = {bundled.id: "Bundled with flarepipe."}
    reasons |= {d.model_id: d.reason for d in service.decisions}
    print_table(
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
    print_league(store)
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
    from flarepipe.model import registry

    store, settings = open_store()
    card = registry.read_card(store, model_id or registry.serving_id(store, settings.flux_scale))
    say_card(card, [d for d in registry.read_service(store).decisions if d.model_id == card.id])


@models.command()
def promote(model_id: ModelId) -> None:
    """Put a model in service."""
    from flarepipe.model import registry

    store, settings = open_store()
    say_decision(registry.promote(store, model_id, settings.flux_scale))


@models.command()
def rollback() -> None:
    """Return to the model that served before the present one."""
    from flarepipe.model import registry

    store, settings = open_store()
    say_decision(registry.roll_back(store, settings.flux_scale))


@models.command()
def league(
    flare_class: Annotated[
        Literal["C", "M", "X"],
        typer.Option("--class", case_sensitive=False, help="Flares of this class or stronger."),
    ] = "M",
) -> None:
    """Compare each shadow with the model in service, on their live forecasts."""
    from flarepipe.shadows.league import print_league
    from flarepipe.shadows.roster import ROSTER

    store, _ = open_store()
    if not ROSTER.read(store):
        raise NotEnoughDataError("There are no shadows. `flarepipe models shadow add ID` adds one.")
    print_league(store, flare_class)


@shadow.command()
def add(model_id: ModelId) -> None:
    """Issue and verify this model in each daily run, without publishing it."""
    from flarepipe.shadows.roster import add_shadow

    store, settings = open_store()
    add_shadow(store, model_id, settings.flux_scale)
    where = store.shadow(model_id).forecasts.location()
    say(f"{model_id} is a shadow from the next daily run on. Its forecasts go to {where}")


@shadow.command()
def remove(model_id: ModelId) -> None:
    """Stop running a shadow. Its forecasts are kept."""
    from flarepipe.shadows.roster import remove_shadow

    store, _ = open_store()
    remove_shadow(store, model_id)
    say(f"{model_id} is no longer a shadow.")


def say_card(card: "Card", decisions: list["Decision"]) -> None:
    for heading, value in card.facts():
        say(f"{heading}: {value}")
    for decision in decisions:
        say_decision(decision)


def say_decision(decision: "Decision") -> None:

    verdict = "put in service" if decision.promoted else "not put in service"
    say(f"{decision.time:%Y-%m-%d %H:%M} {decision.model_id} {verdict}. {decision.reason}")
    for c in decision.comparisons:
        say(
            f"  Brier gain over {c.rival}, {c.flare_class}+: {c.gain:+.5f} "
            f"[{c.low:+.5f}, {c.high:+.5f}], {c.flaring_regions} flaring regions"
        )
