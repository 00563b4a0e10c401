"""Each kind of file in a filled store is cut short, deleted and copied in turn."""

import os
import re
import shutil
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
import safetensors.numpy

from flarepipe import times
from flarepipe.dataset.build import update_dataset
from flarepipe.dataset.load import load_dataset
from flarepipe.errors import FlarepipeError
from flarepipe.flares.fetch import fetch_flares
from flarepipe.forecast.issue import compute_forecast, issue_forecast
from flarepipe.health import check_health
from flarepipe.model import registry
from flarepipe.model.predictor import Predictor
from flarepipe.replay import Replay
from flarepipe.sharp.fetch import fetch_recent, fetch_sharp
from flarepipe.site import publish
from flarepipe.store import Store
from flarepipe.store.kinds import kinds_in
from flarepipe.swpc.fetch import fetch_bulletins
from flarepipe.swpc.regions import fetch_swpc_regions
from flarepipe.verification import read_verified, verify

NOW, DAY = times.as_utc("2024-02-09T12:00"), timedelta(days=1)
BUNDLED = f"models/{registry.bundled_card().id}"
#: One file of each kind, and whether `status` must name it when it is gone.
FILES = {
    "store.json": False,
    "sharp/nrt/2024-02.parquet": True,
    "sharp/definitive/2024-01.parquet": True,
    "flares/2024-02.parquet": True,
    "xrays/2024-02.parquet": False,
    "swpc_regions/2024-02.parquet": False,
    "swpc_region_classes/2024-02.parquet": False,
    "swpc_forecasts/2024-02.parquet": False,
    "verification/2024-02.parquet": False,
    "forecasts/20240207T120000Z_live.parquet": False,
    "site/index.html": True,
    "site/latest.json": True,
    "site/latest.parquet": True,
    "site/scoreboard.json": True,
    "datasets/default/2024-01.parquet": False,
    "datasets/default/datasheet.json": False,
    "models/own/card.json": True,
    "models/own/weights.safetensors": True,
    f"{BUNDLED}/card.json": False,
    "models/service-copy.json": False,
    "state/models/service.json": True,
    "state/flares/health.json": False,
    "state/flares/merged.json": True,
    "state/flares/sources/2024-02.json": False,
    "state/fetched/nrt/2024-02.json": False,
    "state/verification/months.json": False,
    "state/verification/sums.parquet": False,
    "state/forecasts/census.json": False,
    "state/datasets/default/months.json": False,
    "state/datasets/default/settings.json": False,
}
#: What a stage may refuse to work with. All other files are made again.
IRREPLACEABLE = (
    "store.json",
    "sharp/",
    "xrays/",
    "swpc_regions/",
    "swpc_forecasts/",
    "forecasts/",
    "models/own/",
    "state/flares/sources/",
    "datasets/default/datasheet.json",
)
#: The service record and its copy are neighbours here, so no half of the list has both.
REMADE = [name for name in FILES if not name.startswith((*IRREPLACEABLE, BUNDLED))]


def fetch(store, settings):
    fetch_recent(store, settings, times.now() - 3 * DAY, times.now())
    fetch_sharp(store, settings, NOW - 39 * DAY, NOW - 38 * DAY)
    fetch_swpc_regions(store, settings)
    fetch_bulletins(store, settings, times.now() - 30 * DAY, times.now())
    fetch_flares(store, settings, times.now() - 37 * DAY, times.now())


def run_stages(store, settings):
    fetch(store, settings)
    issue_forecast(store, settings, times.now() - timedelta(minutes=1))
    verify(store, settings)
    publish(store, settings)
    update_dataset(store, settings, "default")


def outlook(store):
    forecast = compute_forecast(store, registry.card_in_service(store, "modern"), NOW)
    sound = (pl.col("status") == "ok") & ~pl.col("flags").list.contains("no_swpc_forecast")
    return forecast.select("model_id", sound, "harpnum", "p_c", "p_m", "p_x", "flags").rows()


@pytest.fixture(scope="module")
def filled(tmp_path_factory, sun):
    """The address of a healthy store with a model of its own, its settings and its forecast."""
    store, bundled = Store(str(tmp_path_factory.mktemp("filled"))), registry.bundled_card()
    with Replay(sun) as replay, pytest.MonkeyPatch.context() as patched:
        replay.now = NOW - 3 * DAY
        patched.setattr(times, "now", lambda: replay.now)
        settings = replay.settings(flux_scale="modern")
        weights = {
            registry.WEIGHTS: safetensors.numpy.save(Predictor.load(store, bundled).arrays())
        }
        registry.keep_in_store(store, bundled)
        registry.register(store, bundled.model_copy(update={"id": "own"}), weights)
        registry.promote(store, "own", "modern")
        for replay.now in NOW - 2 * DAY, NOW:
            fetch(store, settings)
            issue_forecast(store, settings)
        update_dataset(store, settings, "default")
        verify(store, settings)
        publish(store, settings)
        assert check_health(store, settings).healthy and findings(store.home, settings) == ""
        yield Path(store.home), settings, outlook(store)


@pytest.fixture
def copy(filled, tmp_path):
    return Path(shutil.copytree(filled[0], tmp_path / "store"))


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def content(path):
    return path.read_bytes() if path.exists() else None


def findings(home, settings):
    try:
        health = check_health(Store(str(home)), settings)
    except FlarepipeError as error:
        return str(error)
    said = health.problems + health.warnings
    return "\n".join(text for text in said if "training range" not in text)  # the Sun is made up


def test_every_file_is_of_a_kind_that_has_a_remedy(filled):
    def kind(path):
        folder, _, name = path.rpartition("/")
        return any(re.fullmatch(kind.name, name) for kind in kinds_in(folder))

    paths = [path.relative_to(filled[0]).as_posix() for path in filled[0].rglob("*.*")]
    assert [path for path in paths if not path.startswith(".") and not kind(path)] == []


@pytest.mark.slow
@pytest.mark.parametrize("harm", [truncate, Path.unlink])
@pytest.mark.parametrize("name", FILES)
def test_status_names_a_harmed_file_and_no_forecast_is_silently_wrong(filled, copy, name, harm):
    _, settings, right = filled
    path = copy / name
    harm(path)
    harmed = content(path)
    said, forecast = findings(copy, settings), None
    named = path.name in said and str(path.parent) in said
    if content(path) == harmed and (harm is truncate or FILES[name]):
        assert named
    if name.startswith(("site/", "datasets/", "verification/", "state/datasets", "state/verif")):
        return  # these come after the forecast
    with suppress(FlarepipeError):
        forecast = outlook(Store(str(copy)))
    if forecast != right:
        assert named or (name.startswith("swpc_forecasts") and "no usable bulletin" in said)
        assert all(row in right for row in forecast or () if row[1])


@pytest.mark.slow
@pytest.mark.parametrize("harm", [truncate, Path.unlink])
@pytest.mark.parametrize("names", [REMADE[::2], REMADE[1::2]], ids=["some", "the others"])
def test_the_stages_mend_what_can_be_made_again(filled, copy, names, harm):
    _, settings, right = filled
    for name in names:
        harm(copy / name)
    run_stages(Store(str(copy)), settings)
    assert outlook(Store(str(copy))) == right
    assert findings(copy, settings) == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("names", "harm"),
    [
        *(([name], truncate) for name in FILES if name.startswith(IRREPLACEABLE)),
        *(([name], Path.unlink) for name in FILES if name.startswith("models/own/")),
        ([n for n in FILES if n.startswith(IRREPLACEABLE) and "models/" not in n], Path.unlink),
    ],
)
def test_the_stages_do_without_any_other_file_or_stop_and_name_it(filled, copy, names, harm):
    _, settings, right = filled
    for name in names:
        harm(copy / name)
    try:
        run_stages(Store(str(copy)), settings)
    except FlarepipeError as error:
        assert [name for name in names if name in str(error)] == names
        return
    assert outlook(Store(str(copy))) == right


def test_damage_to_an_old_month_is_found_among_many(filled, copy):
    folder = copy / "sharp/definitive"
    old = [
        shutil.copy(folder / "2024-01.parquet", folder / f"2015-0{n}.parquet") for n in range(1, 10)
    ]
    truncate(old[0])
    later = time.time() + 60
    os.utime(old[0], (later, later))
    assert f"{old[0]} is damaged" in findings(copy, filled[1])
    # Once others have changed since, only a thorough look finds it.
    for path in old[1:]:
        os.utime(path, (later + 1, later + 1))
    health = check_health(Store(str(copy)), filled[1], thorough=True)
    assert f"{old[0]} is damaged" in health.text()


@pytest.mark.parametrize("name", [registry.CARD, registry.WEIGHTS])
def test_the_bundled_models_damaged_copy_is_a_problem_until_a_forecast_mends_it(filled, copy, name):
    store, settings = Store(str(copy)), filled[1]
    registry.roll_back(store, "modern")
    right = outlook(store)
    truncate(copy / BUNDLED / name)
    (problem,) = check_health(store, settings).problems
    assert f"{BUNDLED}/{name} is damaged" in problem
    assert outlook(store) == right
    issue_forecast(store, settings, NOW - timedelta(minutes=1))
    assert findings(copy, settings) == ""


def test_strays_are_named_and_change_nothing(filled, copy):
    store, (_, settings, right) = Store(str(copy)), filled
    counts = read_verified(store).height, len(load_dataset(home=store))
    strays = [shutil.copy(copy / "verification/2024-02.parquet", copy / "verification/all.parquet")]
    for path in (copy / name for name in FILES if not name.endswith(".html")):
        for mark in " copy", ".bak":
            strays.append(shutil.copy(path, path.with_stem(path.stem + mark)))
    for folder in "models/own copy", "models/own.bak", "sharp/nrt.bak":
        original = folder.removesuffix(" copy").removesuffix(".bak")
        strays.append(shutil.copytree(copy / original, copy / folder))
    health = check_health(store, settings)
    assert health.problems == []
    assert [stray for stray in strays if not any(str(stray) in w for w in health.warnings)] == []
    assert (read_verified(store).height, len(load_dataset(home=store))) == counts
    run_stages(store, settings)
    assert outlook(store) == right
    assert len(registry.list_cards(store)) == 2
    assert all(stray.exists() for stray in strays)
