"""Running the library's stages as Prefect flows and tasks.

A FlarepipeError becomes a failed state that carries its message. Left to Prefect it would be
logged with a traceback, whose chained errors can quote a URL.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from prefect import Flow, get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import FlowRun
from prefect.runtime import deployment
from prefect.states import Completed, Failed, State

from flarepipe.clock import guard_clock
from flarepipe.console import notice
from flarepipe.errors import FlarepipeError, InputError, SourceError, redact
from flarepipe.settings import Settings, load_settings
from flarepipe.store import Store

from .notify import report_faults

P = ParamSpec("P")
T = TypeVar("T")

DEGRADED, SKIPPED = "Degraded", "Skipped"
#: How long a fault of a frequent flow, or its recovery, must last before it is reported.
PATIENCE = timedelta(minutes=30)


def pipeline(function: Callable[P, Any]) -> Flow[P, Any]:
    """Make a flow, named after the function, that notifies when it begins to fail and recovers."""
    return _flow(function, timedelta(), None)


def frequent_pipeline(timeout: timedelta) -> Callable[[Callable[P, Any]], Flow[P, Any]]:
    """Like ``pipeline``, for a flow whose next run is soon: a single failure wakes nobody."""
    return lambda function: _flow(function, PATIENCE, timeout.total_seconds())


def _flow(
    function: Callable[P, Any], patience: timedelta, timeout_seconds: float | None
) -> Flow[P, Any]:
    def report(flow: Flow, flow_run: FlowRun, state: State) -> None:
        if state.name != SKIPPED:
            failure = None if state.is_completed() else str(state.message)
            subject = f"{flow.name} {str(state.name).lower()}"
            report_faults(load_settings(), subject, {f"the {flow.name} flow": failure}, patience)

    return Flow(
        _failing_cleanly(function),
        name=function.__name__,
        timeout_seconds=timeout_seconds,
        on_completion=[report],
        on_failure=[report],
        on_crashed=[report],
    )


def step(name: str, work: Callable[[], T], *, retry_after: list[float] | None = None) -> T:
    """Run a stage as a task. ``retry_after`` gives the seconds before each further try."""
    notice(f"{name}...")

    # A closure has no inputs for Prefect to hash, copy or store.
    @task(
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(retry_after or []),
        retry_delay_seconds=retry_after,
    )
    @_failing_cleanly
    def stage() -> T:
        return work()

    return stage(return_state=True).result()


def long_waits(settings: Settings) -> list[float]:
    """Retries for a step that matters: after one minute and five, by default."""
    return [minutes * 60 * settings.backoff_seconds for minutes in (1, 5)]


@contextmanager
def surviving(problems: list[str]) -> Iterator[None]:
    """Note a step's failure, whatever it is, and go on with the flow."""
    try:
        yield
    except FlarepipeError as error:
        problems.append(str(error))
    except Exception as error:  # a bug in one stage must not cost the day's forecast
        problems.append(f"Unexpected {type(error).__name__}: {redact(str(error))}")


@dataclass
class Outcomes:
    """How the parts of a run went."""

    #: Each part that was tried, with its failure or None. These failures are reported to people.
    failures: dict[str, str | None] = field(default_factory=dict)
    #: Failures that cost the result nothing.
    warnings: list[str] = field(default_factory=list)

    @property
    def problems(self) -> list[str]:
        return [failure for failure in dict.fromkeys(self.failures.values()) if failure is not None]

    @contextmanager
    def noting(self, part: str) -> Iterator[None]:
        """Note how a block went, and go on with the flow."""
        failed: list[str] = []
        with surviving(failed):
            yield
        self.failures[part] = failed[0] if failed else None

    def attempt(self, name: str, work: Callable[[], T]) -> T | None:
        """Run a step and note how it went. None if it failed."""
        with self.noting(name):
            return step(name, work)
        return None


def finished(problems: list[str], result: Any = None) -> State:
    """The end of a run that did its job, perhaps with less than it should have had."""
    if problems:
        return Completed(name=DEGRADED, message="\n".join(problems), data=result)
    return Completed(data=result)


def skipped(why: str) -> State:
    """The end of a run that had nothing to do."""
    return Completed(name=SKIPPED, message=why)


def checked_store() -> tuple[Store, Settings]:
    """The store and the settings for a flow. It fails if the clock is far off."""
    settings = load_settings()
    store = store_of(settings)
    guard_clock(store, settings)
    return store, settings


def store_of(settings: Settings) -> Store:
    if deployment.id and "://" not in settings.home and not Path(settings.home).is_absolute():
        raise InputError(
            "A worker runs flows in a temporary folder, so FLAREPIPE_HOME must be an absolute "
            "path or an S3 address. `flarepipe deploy` sets it."
        )
    return Store(settings.home)


def check_server() -> None:
    """Fail with one message if the configured Prefect server does not answer."""
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise SourceError(redact(f"No Prefect server answers at {client.api_url}: {error}"))


def _failing_cleanly(function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> Any:
        try:
            return function(*args, **kwargs)
        except FlarepipeError as error:
            return Failed(message=str(error), data=type(error)(str(error)))

    return guarded
