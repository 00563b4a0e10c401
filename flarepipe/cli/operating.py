"""Commands that run flows and report health."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flarepipe.cli.common import open_store, read_settings, time_option
from flarepipe.console import notice, say
from flarepipe.errors import FlarepipeError

if TYPE_CHECKING:
    from flarepipe.flows.live import Issued

app = typer.Typer()
Archive = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Replay real files, not a synthetic Sun.")
]


@app.command()
def run(
    at: Annotated[datetime | None, time_option("The issue time. Default: this hour.")] = None,
) -> None:
    """Today's job, as a Prefect flow: fetch what is new, forecast, verify, publish."""
    open_store()  # a mistake in the settings need not wait for Prefect to start
    with _prefect_for_forecasts():
        from flarepipe.flows.live import daily

        _report(daily(at, return_state=True).result())


@app.command()
def demo(
    archive: Archive = None,
    start: Annotated[datetime | None, time_option("The first day.")] = None,
    end: Annotated[datetime | None, time_option("The day of the last forecast.")] = None,
) -> None:
    """The whole pipeline offline, with a store of its own in ./flarepipe-demo."""
    from flarepipe.replay.plans import plan_demo

    read_settings()  # before Prefect, which also reads .env, fails on it with a traceback
    plan = plan_demo(archive, start, end)
    with _prefect_for_forecasts():
        from flarepipe.flows.demo import run_demo

        _report(run_demo(plan))


@app.command()
def drill(
    archive: Archive = None,
    start: Annotated[datetime | None, time_option("Default: the strongest flare's day.")] = None,
    end: Annotated[datetime | None, time_option("Excluded. Default: two days later.")] = None,
    every: Annotated[
        int, typer.Option(min=1, max=24, metavar="HOURS", help="From one update to the next.")
    ] = 1,
    outage: Annotated[
        int, typer.Option(min=0, max=744, metavar="HOURS", help="JSOC's, from half-way through.")
    ] = 8,
    notify: Annotated[
        bool, typer.Option("--notify", help="Also send the messages, marked DRILL, to your block.")
    ] = False,
) -> None:
    """Watch updates, alerts and an outage at speed, in a store of its own in ./flarepipe-drill."""
    from flarepipe.replay.plans import plan_drill

    settings = read_settings()
    plan = plan_drill(archive, start, end, every_hours=every, outage_hours=outage)
    _start_prefect(check=notify)
    from flarepipe.flows.drill import run_drill

    run_drill(plan, settings, notify=notify)


@app.command()
def test_alert() -> None:
    """Send a test message through FLAREPIPE_NOTIFY_BLOCK."""

    settings = read_settings()
    _start_prefect(check=settings.notify_block != "off")
    from flarepipe.flows.notify import send_test_message

    send_test_message(settings)
    say(f"Sent a test message through {settings.notify_block}.")


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Of the embedded server.")] = 4200,
) -> None:
    """Run the schedules here, with an embedded Prefect server unless PREFECT_API_URL is set."""
    store, settings = open_store()
    from flarepipe.flows.serve import serve

    serve(store, settings, port)


@app.command()
def deploy() -> None:
    """Create the work pools and register the deployments at PREFECT_API_URL."""
    store, settings = open_store()
    from flarepipe.flows.deploy import CPU_POOL, GPU_POOL, deploy

    say(f"Registered for {store.home}: {', '.join(deploy(store, settings))}")
    for pool in CPU_POOL, GPU_POOL:
        say(f"Start a worker with: prefect worker start --pool {pool}")


@app.command()
def status(
    as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Examine every file, as after restoring a backup.")
    ] = False,
) -> None:
    """Report the health of data, labels, model and forecasts. Exits with 1 when unhealthy."""
    from flarepipe.health import check_health

    health = check_health(*open_store(), thorough=thorough)
    say(json.dumps(health.model_dump(mode="json"), indent=1) if as_json else health.text())
    raise typer.Exit(0 if health.healthy else 1)


@contextmanager
def _prefect_for_forecasts() -> Iterator[None]:
    """A block with a Prefect server. The slow imports of a daily run are done while it starts."""
    from flarepipe.flows.temporary_server import server_unless_configured

    def imports() -> None:
        _start_prefect(check=False)
        for module in "flarepipe.flows.live", "flarepipe.sources.hek", "drms":
            with suppress(Exception):  # the step that needs the module reports its failure
                import_module(module)

    with server_unless_configured(meanwhile=imports):
        _start_prefect()
        yield


def _start_prefect(*, check: bool = True) -> None:
    # The steps report themselves. Prefect's own log still goes to its server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from flarepipe.flows.steps import check_server

    if check:
        check_server()


def _report(issued: "Issued") -> None:
    from flarepipe.forecast.table import print_forecast

    print_forecast(issued.forecast)
    if issued.page:
        say(f"The page is at {issued.page}")
    for warning in issued.warnings:
        notice(f"Warning: {warning}")
    if issued.problems:
        raise FlarepipeError(f"The forecast is issued, but degraded. {'; '.join(issued.problems)}")
