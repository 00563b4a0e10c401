import os
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from flarepipe import times
from flarepipe.flows import TELEMETRY_OFF
from flarepipe.replay import Replay, synthetic_sun
from flarepipe.store import Store
from tests.s3_servers import KEY_ID, SECRET_KEY, moto_server, seaweed_server

hypothesis_settings.register_profile(
    "quick", max_examples=30, derandomize=True, deadline=None, database=None
)
hypothesis_settings.load_profile("quick")

# Prefect reads its settings on import, which is when the tests are collected.
PREFECT_HOME = tempfile.TemporaryDirectory(prefix="flarepipe-prefect-")
for variable in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[variable]
os.environ.update(
    TELEMETRY_OFF, PREFECT_HOME=PREFECT_HOME.name, PREFECT_API_URL="http://127.0.0.1:0/api"
)

ARCHIVE = (folder := os.environ.get("FLAREPIPE_TEST_ARCHIVE")) and Path(folder).resolve()


#: A test that uses one of these is slow: it needs real records, a browser or a server.
SLOW_FIXTURES = {"archive", "browser", "prefect_url", "s3_endpoint"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def archive():
    """The folder of real records, which is not part of the repository."""
    if not ARCHIVE:
        pytest.skip("no archive of real records: set FLAREPIPE_TEST_ARCHIVE")
    return ARCHIVE


@pytest.fixture(autouse=True)
def isolated_settings(tmp_path, monkeypatch):
    """No test reads the developer's settings, or reaches a real service by default."""
    for name in [name for name in os.environ if name.startswith(("FLAREPIPE_", "AWS_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLAREPIPE_HOME", str(tmp_path / "store"))
    monkeypatch.setenv("FLAREPIPE_BACKOFF_SECONDS", "0")
    for service in "JSOC", "HEK", "NCEI", "SWPC":
        monkeypatch.setenv(f"FLAREPIPE_{service}_URL", "http://127.0.0.1:0/")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:0")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)


@pytest.fixture
def store(tmp_path):
    return Store(str(tmp_path / "store"))


@pytest.fixture(scope="session")
def sun():
    """Forty made-up days from 2024-01-01."""
    return synthetic_sun(days=40)


@pytest.fixture
def replay(sun, monkeypatch):
    """The four services on loopback, with the settings pointing at them."""
    with Replay(sun) as served:
        for name, url in served.environment.items():
            monkeypatch.setenv(name, url)
        yield served


@pytest.fixture
def set_clock(replay, monkeypatch):
    """Sets the time that both flarepipe and the replay take for the present."""

    def set_to(instant):
        replay.now = instant
        monkeypatch.setattr(times, "now", lambda: instant)

    return set_to


@pytest.fixture(scope="session")
def s3_endpoint():
    with moto_server() as url:
        yield url


@pytest.fixture(scope="session")
def seaweed_endpoint(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on PATH")
    with seaweed_server(tmp_path_factory.mktemp("seaweed")) as url:
        yield url


def _empty_bucket(endpoint, monkeypatch):
    import boto3

    bucket = uuid.uuid4().hex
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("FLAREPIPE_HOME", f"s3://{bucket}/store")
    boto3.client("s3").create_bucket(Bucket=bucket)
    return f"s3://{bucket}/store"


@pytest.fixture
def s3_home(s3_endpoint, monkeypatch):
    """An empty store on a loopback S3 server, with the settings pointing at it."""
    return _empty_bucket(s3_endpoint, monkeypatch)


@pytest.fixture
def seaweed_home(seaweed_endpoint, monkeypatch):
    """The same on a real S3 server."""
    return _empty_bucket(seaweed_endpoint, monkeypatch)


@pytest.fixture(
    params=["folder", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("s3", "seaweed"))]
)
def home(request, tmp_path):
    """The address of an empty store of each kind."""
    if request.param == "folder":
        return str(tmp_path / "store")
    return request.getfixturevalue(f"{request.param}_home")
