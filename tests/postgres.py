"""A PostgreSQL server on loopback, for Prefect's database."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.processes import free_port, wait_for

INSTALLED = all(map(shutil.which, ["initdb", "postgres", "pg_isready"]))


@contextmanager
def postgres_server():
    """Gives the address of an empty database, as Prefect takes it."""
    port = str(free_port())
    # Not under pytest's folder, which is closed to other users.
    with TemporaryDirectory(prefix="flarepipe-postgres-") as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        log = Path(folder, "log")
        with log.open("w") as output:
            options |= {"stdout": output, "stderr": output}
            create = "initdb -D data -U prefect -A trust -E UTF8 --no-locale --no-sync"
            assert subprocess.run(create.split(), **options).returncode == 0, log.read_text()
            address = ["-h", "127.0.0.1", "-p", port]
            command = ["postgres", "-D", "data", "-F", "-k", "", *address]
            with subprocess.Popen(command, **options) as server:
                try:
                    ready = ["pg_isready", "-q", "-U", "prefect", "-d", "postgres", *address]
                    wait_for(lambda: server.poll() is not None or not subprocess.call(ready))
                    assert server.poll() is None, log.read_text()
                    yield f"postgresql+asyncpg://prefect@127.0.0.1:{port}/postgres"
                finally:
                    server.send_signal(signal.SIGQUIT)
