"""Notifications, through the Prefect block that ``FLAREPIPE_NOTIFY_BLOCK`` names.

Which faults have been reported is kept in Prefect's variables, because the fault may be the store.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from prefect.blocks.core import Block
from prefect.variables import Variable
from pydantic import BaseModel

from flarepipe import times
from flarepipe.alerts import describe_levels
from flarepipe.errors import InputError, SourceError, redact
from flarepipe.settings import Settings
from flarepipe.store.state import digest


class _Fault(BaseModel):
    part: str
    reported: bool = False
    #: Since when the part has been otherwise than reported: failing unreported, or working again.
    changed_at: datetime | None = None


def load_block(settings: Settings) -> Any:
    """The notification block. Raises InputError if it is off, or Prefect has none of that name."""
    if settings.notify_block == "off":
        raise InputError(
            "FLAREPIPE_NOTIFY_BLOCK is off. Create a notification block in Prefect, and set it to "
            "the block's type and name, such as slack-webhook/duty."
        )
    try:
        return Block.load(settings.notify_block)
    except ValueError:
        raise InputError(
            f"FLAREPIPE_NOTIFY_BLOCK names {settings.notify_block}, but the Prefect server has "
            "no such block. Create it first, with the setting off."
        ) from None


def send(block: Any, subject: str, body: str) -> None:
    """Raises SourceError unless the message was accepted."""
    try:
        # Most blocks would otherwise only log a message that was refused.
        with block.raise_on_failure():
            block.notify(body=body, subject=subject)
    except Exception as error:
        # The error's text is left out: it can quote the webhook, which is a secret.
        raise SourceError(
            f"Cannot notify through the {block.get_block_type_name()} block "
            f"({type(error).__name__})."
        ) from None


def notify(settings: Settings, subject: str, body: str) -> None:
    if settings.notify_block != "off":
        send(load_block(settings), f"flarepipe: {subject}", body)


def send_test_message(settings: Settings) -> None:
    """Send a message that says when real ones come, by the way that they would."""
    lines = ["This is a test of flarepipe's alerts.", describe_levels(settings), settings.site_url]
    send(load_block(settings), "flarepipe: test", "\n".join(filter(None, lines)))


def report_faults(
    settings: Settings, subject: str, outcomes: Mapping[str, str | None], patience: timedelta
) -> None:
    """Send one message for the parts that have begun to fail, and one for those that work again.

    ``outcomes`` gives each part that was tried its failure, or None. A change is reported once it
    has lasted for ``patience``, and noted only when it has been sent.
    """
    if settings.notify_block == "off":
        return
    now, failing, recovered = times.now(), list[str](), list[str]()
    for part, failure in outcomes.items():
        fault = _read(settings, part)
        if fault.reported == (failure is not None):
            if fault.changed_at:
                _write(settings, _Fault(part=part, reported=fault.reported))
        elif now - (since := min(fault.changed_at or now, now)) >= patience:
            (recovered if failure is None else failing).append(part)
        elif since != fault.changed_at:
            _write(settings, _Fault(part=part, reported=fault.reported, changed_at=since))
    for parts, title, lines in (
        (failing, subject, [redact(str(outcomes[part])) for part in failing]),
        (recovered, "recovered", [f"Working again: {part}." for part in recovered]),
    ):
        if parts:
            notify(settings, title, "\n".join(dict.fromkeys(lines)))
        for part in parts:
            _write(settings, _Fault(part=part, reported=parts is failing))


def _variable(settings: Settings, part: str) -> str:
    home = settings.home if "://" in settings.home else str(Path(settings.home).resolve())
    return f"flarepipe-fault-{digest([home, settings.notify_block, part])}"


def _read(settings: Settings, part: str) -> _Fault:
    return _Fault.model_validate(Variable.get(_variable(settings, part), {"part": part}))


def _write(settings: Settings, fault: _Fault) -> None:
    name = _variable(settings, fault.part)
    if fault.reported or fault.changed_at:
        Variable.set(name, fault.model_dump(mode="json"), overwrite=True)
    else:
        Variable.unset(name)
