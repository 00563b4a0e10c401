"""Keeping a wrong clock out of the store, and undoing what one has done to it."""

from flarepipe import times
from flarepipe.clock.evidence import early_forecasts, future_stamps
from flarepipe.clock.log import CLOCK_LOG, ClockLog
from flarepipe.clock.repair import repair, set_aside
from flarepipe.console import notice
from flarepipe.errors import FlarepipeError
from flarepipe.settings import Settings
from flarepipe.sharp.fetch import reopen_empty_days
from flarepipe.sources.clock import TOLERANCE, confirm_clock
from flarepipe.store import Store


def guard_clock(store: Store, settings: Settings) -> None:
    """Raise ClockError, with nothing written, if the clock is far off. Else repair the store.

    While no service tells the time nothing is repaired: to a clock that is behind, all that is
    recent in a sound store looks as if it came from the future.
    """
    if not confirm_clock(settings):
        return
    try:
        with store.lock("clock"):
            _recover(store, settings)
    except FlarepipeError as error:  # tried again by the next run; today's forecast comes first
        notice(f"Warning: the store could not be cleared of what a wrong clock leaves. {error}")


def _recover(store: Store, settings: Settings) -> None:
    now, log = times.now(), CLOCK_LOG.read(store)
    early = early_forecasts(store, settings, log.confirmed_at)
    if early or future_stamps(store):
        # Noted first, since the repair removes its own evidence and may be interrupted.
        since = min(now, log.repair_from or now, *early.values())
        CLOCK_LOG.write(store, log := ClockLog(log.confirmed_at, since))
    if log.repair_from:
        notice("A run with the clock ahead has written to this store. Repairing it.")
        set_aside(store, early)
        repair(store, settings, log.repair_from)
    elif log.confirmed_at is None:
        # Before the first check, a wrong clock may have settled days that are past by now.
        reopen_empty_days(store, only_nrt=True)
    elif abs(now - log.confirmed_at) < TOLERANCE / 2:
        return
    CLOCK_LOG.write(store, ClockLog(now))
