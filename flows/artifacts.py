"""What runs leave behind in Prefect's interface."""

import re
from collections.abc import Iterable
from typing import Any

import polars as pl
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from flarepipe.forecast.schema import PROBABILITIES
from flarepipe.model.card import Card
from flarepipe.model.service import Decision


def markdown(key: str, text: str) -> None:
    create_markdown_artifact(text, key=key)


def table(key: str, title: str, rows: list[dict[str, Any]], notes: Iterable[str] = ()) -> None:
    description = "\n\n".join(map(_as_text, [title, *notes]))
    create_table_artifact(rows, key=key, description=description)


def forecast(issued: pl.DataFrame, problems: list[str]) -> None:
    first = issued.row(0, named=True)
    title = (
        f"Forecast for {first['issue_time']:%F %H:%M} UTC by {first['model_id']} ({first['mode']})"
    )
    rows = issued.select(
        "horizon_hours",
        "scope",
        "harpnum",
        pl.col("noaa_ars").cast(pl.List(pl.String)).list.join(", "),
        pl.col(PROBABILITIES).round(4),
        "status",
        pl.col("flags").list.join(", "),
    )
    table("forecast", _labelled(title, first["synthetic"]), rows.to_dicts(), problems)


def training(card: Card, decision: Decision) -> None:
    losses = enumerate(zip(card.train_loss, card.validation_loss, strict=True), 1)
    curves = [{"epoch": n, "train_loss": a, "validation_loss": b} for n, (a, b) in losses]
    table("learning-curves", _labelled(f"Learning curves of {card.id}", card.synthetic), curves)
    verdict = f"{card.id} {'goes into' if decision.promoted else 'stays out of'} service"
    comparisons = [comparison.model_dump() for comparison in decision.comparisons]
    table("gate", _labelled(verdict, card.synthetic), comparisons, [decision.reason])
    markdown("model-card", card.markdown())


def _labelled(title: str, synthetic: bool) -> str:
    return f"SYNTHETIC DATA. {title}" if synthetic else title


def _as_text(text: str) -> str:
    """Messages can quote a service's reply, which must not be read as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>&!#|~]", r"\\\g<0>", text)
