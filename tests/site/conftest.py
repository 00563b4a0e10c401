import shutil
from datetime import timedelta

import pytest

from flarepipe import times
from flarepipe.replay import Replay
from flarepipe.settings import load_settings
from flarepipe.store import Store
from tests.issuing import fetch_and_issue

NOW = times.as_utc("2024-01-30")


@pytest.fixture(scope="session")
def three_days(sun, tmp_path_factory):
    home = tmp_path_factory.mktemp("issued")
    with Replay(sun) as replay, pytest.MonkeyPatch.context() as patch:
        patch.setattr(times, "now", lambda: replay.now)
        for days in 2, 1, 0:
            replay.now = NOW - timedelta(days=days)
            fetch_and_issue(Store(str(home), synthetic=True), replay)
    return home


@pytest.fixture
def now(set_clock):
    set_clock(NOW)
    return NOW


@pytest.fixture
def issued(three_days, now, tmp_path):
    """A synthetic store with three daily live forecasts, the last issued just now."""
    return Store(str(shutil.copytree(three_days, tmp_path / "store")))


@pytest.fixture
def settings():
    return load_settings()
