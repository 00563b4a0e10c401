import shutil
import threading
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from flarepipe import times
from flarepipe.cli import app
from flarepipe.errors import InputError
from flarepipe.flares.fetch import fetch_flares
from flarepipe.health import check_health
from flarepipe.model import registry
from flarepipe.replay import Replay
from flarepipe.shadows import running
from flarepipe.shadows.league import league
from flarepipe.shadows.roster import ROSTER, failures, remove_shadow
from flarepipe.store import Store
from flarepipe.verification import read_verified, verify
from tests.issuing import add_shadow_copy, fetch_and_issue
from tests.verified import verified, write_verified

NOW, DAY = times.as_utc("2024-01-20"), timedelta(days=1)


def real_files(store):
    files = {path.relative_to(store.home): path for path in Path(store.home).rglob("*.*")}
    real = (path for name, path in files.items() if "shadows" not in str(name) and path.is_file())
    return {path: path.read_bytes() for path in real}


@pytest.fixture(scope="module")
def issued(sun, tmp_path_factory):
    store = Store(str(tmp_path_factory.mktemp("issued")))
    with Replay(sun) as replay, pytest.MonkeyPatch.context() as patch:
        replay.now = NOW
        patch.setattr(times, "now", lambda: NOW)
        add_shadow_copy(store, "first")
        add_shadow_copy(store, "second")
        return store.home, fetch_and_issue(store, replay)


@pytest.fixture
def real(issued, store, set_clock):
    """The forecast just issued in ``store``, which has two shadows."""
    shutil.copytree(issued[0], store.home)
    set_clock(NOW)
    return issued[1]


def test_a_shadow_is_issued_and_verified_apart(store, replay, real, set_clock):
    remove_shadow(store, "second")
    before = real_files(store)
    running.run_shadows(store, replay.settings(), real)
    assert (real_files(store), failures(store)) == (before, [])
    assert store.shadows.folders() == ["first"]

    set_clock(NOW + 4 * DAY)
    fetch_flares(store, replay.settings(), NOW, replay.now)
    verify(store, replay.settings())
    running.run_shadows(store, replay.settings(), real)
    own = pl.read_parquet(f"{store.home}/shadows/first/verification/*.parquet")
    columns = "p_m", "observed_m", "mode"
    assert own[columns].equals(read_verified(store)[columns]) and {*own["model_id"]} == {"first"}
    assert sum(place.standing.forecasts for place in league(store)) == own["p_m"].count()


@pytest.mark.parametrize("harm", ["raises", "exits", "hangs", "nonsense", "is deleted"])
def test_a_failing_shadow_is_named_and_touches_nothing(store, replay, real, monkeypatch, harm):
    def compute(store, card, at):
        own = real.with_columns(model_id=pl.lit(card.id))
        if card.id == "second":
            return own
        if harm == "hangs":
            threading.Event().wait()
        if harm == "nonsense":
            return own.with_columns(p_x=float("nan"))
        raise SystemExit(3) if harm == "exits" else ZeroDivisionError("a bug")

    monkeypatch.setattr(running, "compute_forecast", compute)
    if harm == "hangs":
        remove_shadow(store, "second")
        monkeypatch.setattr(running, "TIME_LIMIT", timedelta(milliseconds=50))
    if harm == "is deleted":
        shutil.rmtree(store.model("first").location())
    before = real_files(store)
    running.run_shadows(store, replay.settings(), real)
    [failure] = failures(store)
    assert failure.startswith("Shadow model first failed for 2024-01-20 00:00")
    assert (real_files(store), store.shadow("first").forecasts.names()) == (before, [])
    if harm == "raises":
        assert failure in check_health(store, replay.settings()).warnings
        assert store.shadow("second").forecasts.names() == store.forecasts.names()
        monkeypatch.setattr(running, "compute_forecast", lambda *_: real)
        running.run_shadows(store, replay.settings(), real)
        assert failures(store) == []


def test_a_damaged_roster_is_only_a_warning(store, replay, real):
    store.state("shadows").write_bytes("roster.json", b"{")
    running.run_shadows(store, replay.settings(), real)
    health = check_health(store, replay.settings())
    assert ["roster.json" in str(said) for said in (health.problems, health.warnings)] == [0, 1]


def test_the_league_pairs_each_shadow_with_the_model_in_service(store):
    served = verified()
    sharper = (pl.col("p_m") + pl.col("observed_m")) / 2
    rows = {
        "poor": served.with_columns(p_m=1 - pl.col("p_m")),
        "good": served.with_columns(p_m=sharper).filter(np.arange(120) % 4 < 3),
    }
    write_verified(store, served)
    for model_id, own in rows.items():
        add_shadow_copy(store, model_id)
        write_verified(store.shadow(model_id), own)
    found = [
        (p.model_id, p.standing.verdict("shadow"), p.standing.forecasts, p.lacks)
        for p in league(store)
    ]
    assert found == [("good", "better", 90, 30), ("poor", "worse", 120, 0)]
    printed = CliRunner().invoke(app, "models").output
    assert printed.index("better: 0.") < printed.index("worse: -")


def test_the_league_does_not_take_48_hours_for_day_2(store):
    two_days = verified().with_columns(horizon_hours=48, valid_end=pl.col("valid_end") + DAY)
    write_verified(store, two_days.with_columns(pl.col("valid_start") + DAY))
    add_shadow_copy(store, "longer")
    write_verified(store.shadow("longer"), two_days)
    assert league(store) == []


def test_shadows_are_added_and_removed_by_command(store):
    def run(command):
        return CliRunner().invoke(app, f"models {command}", catch_exceptions=False).output

    model_id = registry.bundled_card().id
    for command in "add", "remove":
        with pytest.raises(InputError, match="absent"):
            run(f"shadow {command} absent")
    run(f"shadow add {model_id}")
    assert list(ROSTER.read(store)) == [model_id]
    assert "has been scored yet" in run("league --class c")
    run(f"shadow remove {model_id}")
    assert "Shadows" not in run("list")
