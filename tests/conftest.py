import os
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from flarepipe.replay import Replay, synthetic_sun
from flarepipe.store import Store

hypothesis_settings.register_profile(
    "quick", max_examples=30, derandomize=True, deadline=None, database=None
)
hypothesis_settings.load_profile("quick")

ARCHIVE = Path(
    os.environ.get("FLAREPIPE_TEST_ARCHIVE", Path(__file__).parents[2] / "shared" / "data")
)


@pytest.fixture(scope="session")
def archive():
    """The folder of real records, which is not part of the repository."""
    if not ARCHIVE.is_dir():
        pytest.skip("no archive of real records: set FLAREPIPE_TEST_ARCHIVE")
    return ARCHIVE


@pytest.fixture(autouse=True)
def isolated_settings(tmp_path, monkeypatch):
    """No test reads the developer's settings, or reaches a real service by default."""
    for name in [name for name in os.environ if name.startswith("FLAREPIPE_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLAREPIPE_HOME", str(tmp_path / "store"))
    monkeypatch.setenv("FLAREPIPE_BACKOFF_SECONDS", "0")
    for service in "JSOC", "HEK", "NCEI", "SWPC":
        monkeypatch.setenv(f"FLAREPIPE_{service}_URL", "http://127.0.0.1:0/")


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
