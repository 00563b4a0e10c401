"""Whether the clock is right, and whether a wrong one has written to the store."""

from datetime import timedelta

from flarepipe.clock.evidence import future_stamps
from flarepipe.clock.log import CLOCK_LOG
from flarepipe.health.report import Health
from flarepipe.settings import Settings
from flarepipe.sources.clock import TOLERANCE, confirm_clock
from flarepipe.store import Store


def _clock(health: Health, store: Store, settings: Settings) -> None:
    """A refused run writes nothing, so the services are asked unless a run just has."""
    log = CLOCK_LOG.read(store)
    just_asked = (
        log.confirmed_at and timedelta() <= health.checked_at - log.confirmed_at < TOLERANCE
    )
    confirmed = just_asked or confirm_clock(settings)
    if found := future_stamps(store):
        dated = ", ".join(f"{what} ({time:%F %H:%M} UTC)" for what, time in found.items())
        cause = "A run had its clock ahead" if confirmed else "The clock is behind, or was ahead"
        health.problems.append(
            f"{cause}: the store holds {dated} from the future. "
            "`flarepipe run` repairs it once a service confirms the clock."
        )
    elif log.repair_from:
        health.problems.append("The repair after a wrong clock is unfinished. Run `flarepipe run`.")


CHECKS = (_clock,)
