"""Notifications, through the Prefect block that ``FLAREPIPE_NOTIFY_BLOCK`` names."""

from typing import Any

from prefect import Flow
from prefect.blocks.core import Block
from prefect.client.schemas import FlowRun
from prefect.states import State

from flarepipe.errors import SourceError
from flarepipe.redact import redact
from flarepipe.settings import Settings, load_settings


def notify(settings: Settings, subject: str, body: str) -> None:
    if settings.notify_block == "off":
        return
    try:
        block: Any = Block.load(settings.notify_block)
        block.notify(body=redact(body), subject=f"flarepipe: {subject}")
    except Exception as error:
        # The error's text is left out: it can quote the webhook, which is a secret.
        raise SourceError(
            f"Cannot notify through the block {settings.notify_block} ({type(error).__name__})."
        ) from None


def notify_of_failure(flow: Flow, flow_run: FlowRun, state: State) -> None:
    notify(load_settings(), f"{flow.name} {str(state.name).lower()}", state.message or "")
