"""Prefect's temporary server, started early, so that a command does its own imports meanwhile.

Left to itself, Prefect imports its server into the command's process as well, starts it only
when it is first needed, and then waits. The server here is the same, on the same database.
"""

import gc
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress

_STOP_SECONDS = 15


@contextmanager
def server_unless_configured(meanwhile: Callable[[], object]) -> Iterator[None]:
    """A block in which Prefect has a server: the user's, or else a temporary one.

    ``meanwhile`` is called while it starts. It ends with the block, or when this process is killed.
    """
    with ExitStack() as stack:
        # Prefect's other sources of settings take a second to import, so the server reads those.
        process = None if os.getenv("PREFECT_API_URL") else stack.enter_context(_process())
        meanwhile()
        if process and process.stdout and (url := process.stdout.readline().strip()):
            stack.enter_context(using_server(url))
        yield


@contextmanager
def using_server(url: str) -> Iterator[None]:
    """A block whose flows report to a server that may stop as soon as the block has ended."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with temporary_settings({PREFECT_API_URL: url}):
        try:
            yield
        finally:
            # Both send in the background, and would go on trying once the server has gone.
            APILogWorker.drain_all()
            EventsWorker.drain_all()


@contextmanager
def _process() -> Iterator[subprocess.Popen[str]]:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        # Out of reach of Ctrl-C, so that it can still record the interrupted run.
        start_new_session=True,
    )
    try:
        yield process
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=_STOP_SECONDS)
        process.kill()
        process.wait()


def _serve() -> None:
    """Print the API's address once it answers, and serve until standard input closes.

    Prints nothing if Prefect's settings name a server or forbid a temporary one.
    """
    gc.disable()  # what the start creates stays, so searching it for garbage is time lost
    announce = sys.stdout
    os.environ["PREFECT_UI_ENABLED"] = "false"
    # The interface's catalogue of blocks takes seconds to fill. Saving a block needs none of it.
    os.environ.setdefault("PREFECT_SERVER_REGISTER_BLOCKS_ON_START", "false")
    with redirect_stdout(sys.stderr):
        from prefect.settings import get_current_settings

        if (settings := get_current_settings()).api.url or not settings.server.ephemeral.enabled:
            return
        import uvicorn
        from prefect.server.api.server import create_app

        class Server(uvicorn.Server):
            async def startup(self, sockets: list[socket.socket] | None = None) -> None:
                await super().startup(sockets)
                gc.freeze()
                gc.enable()
                if self.started:
                    port = self.servers[0].sockets[0].getsockname()[1]
                    with suppress(BrokenPipeError):  # the command was killed
                        os.write(announce.fileno(), f"http://127.0.0.1:{port}/api\n".encode())

        app = create_app(ephemeral=True)
        server = Server(uvicorn.Config(app, "127.0.0.1", 0, log_level="error", lifespan="on"))

        def stop_with_the_command() -> None:
            os.read(sys.stdin.fileno(), 1)
            server.should_exit = True

        threading.Thread(target=stop_with_the_command, daemon=True).start()
        server.run()


if __name__ == "__main__":
    _serve()
