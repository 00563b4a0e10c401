"""A drill: the live flows on a replayed period, under a clock that skips from run to run.

It has a store and a Prefect server of its own, so neither its forecasts nor its events and
messages reach a service that is running.
"""

import os
import statistics
from collections.abc import Callable
from contextlib import chdir
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from textwrap import indent
from typing import Any, ClassVar

from prefect.blocks.abstract import NotificationBlock
from prefect.states import State

from flarepipe import console, times
from flarepipe.console import say
from flarepipe.errors import FlarepipeError
from flarepipe.forecast.table import percent
from flarepipe.periods import headline_disk
from flarepipe.replay import Replay
from flarepipe.replay.plans import DrillPlan
from flarepipe.settings import Settings
from flarepipe.store import Store

from .live import Issued, daily, update
from .notify import load_block, send
from .serve import private_server
from .steps import SKIPPED
from .watching import watch

HOME = Path("flarepipe-drill")


class DrillMessages(NotificationBlock):
    """Prints each message, and passes it on where that was asked for."""

    pass_on: ClassVar[list[Callable[[str, str], None]]] = []

    def notify(self, body: str, subject: str | None = None) -> None:  # type: ignore[override]
        _log(f"MESSAGE {subject}\n{indent(body, ' ' * 20)}")
        for deliver in self.pass_on:
            deliver(f"DRILL {subject}", f"This is a drill, on replayed data.\n{body}")


def run_drill(plan: DrillPlan, settings: Settings, *, notify: bool = False) -> None:
    """Print what happens. Messages go through the settings' block only with ``notify``."""
    DrillMessages.pass_on[:] = [partial(send, load_block(settings))] if notify else []
    HOME.mkdir(exist_ok=True)
    # Forecasts are never rewritten, so each drill needs an empty store.
    home = Path(mkdtemp(prefix=f"{plan.start:%F}-", dir=HOME)).resolve()
    store = Store(str(home), synthetic=plan.sun.synthetic)
    store.create()
    what = "a SYNTHETIC Sun" if store.synthetic else "real records"
    say(f"Replaying {what}, {plan.start:%F %H:%M} to {plan.end:%F %H:%M} UTC.")
    say(f"The page will be at {store.site.location('index.html')}")
    console.err.quiet = True  # each run would name its steps
    with (
        TemporaryDirectory() as folder,
        private_server(Path(folder)),
        Replay(plan.sun) as replay,
        chdir(folder),  # away from `.env`
    ):
        DrillMessages().save("drill")
        os.environ.update(settings.as_environment() | replay.environment)
        os.environ.update(
            FLAREPIPE_HOME=store.home,
            FLAREPIPE_NOTIFY_BLOCK=f"{DrillMessages.get_block_type_slug()}/drill",
            FLAREPIPE_BACKOFF_SECONDS="0",
        )
        os.environ.pop("FLAREPIPE_SITE_URL", None)
        waits = _play(plan, replay, settings.watch_class)
    if minutes := [wait / timedelta(minutes=1) for wait in waits]:
        say(
            f"Flares with a forecast of their own: {len(minutes)}. From peak to page: median "
            f"{statistics.median(minutes):.1f} minutes, longest {max(minutes):.1f}."
        )


def _play(plan: DrillPlan, replay: Replay, watch_class: str) -> list[timedelta]:
    """Stands in for Prefect's schedules and trigger. Returns the times from peak to page."""
    waits = []
    for due, name in plan.runs(watch_class):
        with times.running_from(due):
            down = {"jsoc"} if plan.outage[0] <= due < plan.outage[1] else set()
            if down != replay.down:
                _log("JSOC goes down" if down else "JSOC is back")
            replay.now, replay.down = due, down
            if name != "watch":
                _report(name, (daily if name == "daily" else update)(due, return_state=True))
            elif flares := _result(watch(return_state=True)):
                state = update(due, after_flare=True, return_state=True)
                if _report("flare", state):
                    for flare in (flare for flare in flares if flare.peak >= plan.start):
                        waits.append(wait := times.now() - flare.peak)
                        peaked = f"{flare.goes_class} peaked at {flare.peak:%H:%M}"
                        _log(f"{'':6}  {peaked}, {times.duration(wait)} before this page")
    return waits


def _report(name: str, state: State) -> bool:
    """Print a run's forecast. False if it issued none."""
    if state.name == SKIPPED:
        _log(f"{name:6}  {state.message}")
        return False
    issued: Issued = _result(state)
    disk = headline_disk(issued.forecast)
    _log(f"{name:6}  M+ {percent(disk['p_m']):>4}  X {percent(disk['p_x']):>4}  {disk['status']}")
    return True


def _result(state: State) -> Any:
    if not state.is_completed():
        raise FlarepipeError(f"A run of the drill failed. {state.message}")
    return state.result()


def _log(text: str) -> None:
    say(f"{times.now():%F %H:%M}  {text}")
