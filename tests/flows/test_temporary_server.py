import os
import subprocess
import sys

import psutil
import pytest

from tests.processes import is_alive, wait_for

PROGRAM = """
from flarepipe.flows.temporary_server import server_unless_configured

with server_unless_configured(meanwhile=lambda: None):
    from prefect.settings import PREFECT_API_URL

    print(PREFECT_API_URL.value(), flush=True)
    input()
"""


@pytest.fixture
def command(tmp_path):
    def start():
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
        environment["PREFECT_HOME"] = str(tmp_path / "prefect")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return psutil.Popen([sys.executable, "-c", PROGRAM], env=environment, cwd=tmp_path, **pipes)

    return start


def test_a_server_that_is_named_in_a_file_is_used(command, tmp_path):
    (tmp_path / ".env").write_text("PREFECT_API_URL=http://127.0.0.1:9/api\n")
    with command() as process:
        assert process.communicate("\n")[0] == "http://127.0.0.1:9/api\n"
    assert not list(tmp_path.rglob("*.db"))


@pytest.mark.slow
def test_the_temporary_server_uses_prefects_database_and_ends_with_a_killed_command(
    command, tmp_path
):
    with command() as process:
        assert process.stdout.readline().startswith("http://127.0.0.1:")
        (server,) = process.children()
        process.kill()
    assert (tmp_path / "prefect/prefect.db").exists()
    wait_for(lambda: not is_alive(server), 60)
