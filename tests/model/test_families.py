import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from flarepipe import Family, LabelledCases, Run
from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.errors import InputError
from flarepipe.forecast.issue import compute_forecast
from flarepipe.inputs.gather import gather
from flarepipe.model import registry
from flarepipe.model.families import family_named
from flarepipe.model.families.checked import checked
from flarepipe.model.predictor import Predictor
from flarepipe.settings import load_settings
from flarepipe.sharp.own import write_values
from flarepipe.sharp.records import write_records
from flarepipe.training.train import train
from flarepipe.verification.hindcast import compare
from tests.making import SUN_ENDS, T0, TRAINED_UNTIL, long_sun, patch, trained_store
from tests.processes import offline_pip

EXAMPLE = Path(__file__).parents[2] / "examples/analogues"
#: For 6, 12 and 24 hours: C, M and X.
SOUND = np.outer([1, 2, 3], [0.3, 0.2, 0.1])


class Constant(Family):
    answer = SOUND

    def fit(self, cases, run):
        self.learned = self.answer
        return self

    def predict(self, cases):
        assert "label_24h" not in cases.rows
        return np.stack([self.learned] * len(cases))

    def save(self):
        return {"learned": self.learned}

    def load(self, arrays):
        self.learned = arrays["learned"]


def fitted(**changes):
    family = checked(type("Changed", (Constant,), changes))(registry.bundled_card())
    rows = pl.DataFrame({"harpnum": [1, 2], "label_24h": ["M", "Q"]})
    features = pl.DataFrame({"flares_count_12h": [1.0, 0.0]})
    cases = LabelledCases(rows, np.ones((2, 17, 60), np.float32), features, np.ones((2, 3, 5)))
    assert family.fit(cases, Run()) is None
    return family, cases


def test_a_sound_family_is_let_be_but_for_rounding():
    answer = np.ones((3, 3)) + np.array([0, 3e-7, 6e-7])
    for given, expected in (SOUND, SOUND), (answer, np.ones((3, 3))):
        family, cases = fitted(answer=given)
        np.testing.assert_array_equal(family.predict(cases)[1], expected.astype(np.float32))


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"answer": SOUND[1:]}, r"the shape \(2, 2, 3\)"),
        ({"answer": 100 * SOUND}, "no probability"),
        ({"answer": np.nan * SOUND}, "gave nan"),
        ({"answer": SOUND[:, ::-1]}, "stronger class"),
        ({"answer": SOUND[::-1]}, "longer period"),
        ({"save": lambda _: {"learned": SOUND / 2}}, "once it is saved"),
        ({"save": lambda _: {"learned": object()}}, "no array of finite numbers"),
    ],
)
def test_an_unsound_family_is_refused(changes, fault):
    with pytest.raises(InputError, match=fault):
        fitted(**changes)


def test_a_family_cannot_change_the_windows_that_others_read():
    with pytest.raises(ValueError, match="read-only"):
        fitted(fit=lambda self, cases, _: self.design.scaling.apply(cases.windows))


@pytest.mark.parametrize(
    ("target", "fault"),
    [
        ("no_such_module:Family", "cannot be imported"),
        ("json:JSONDecoder", "no subclass"),
        ("flarepipe:Family", "lacks the method fit and load"),
    ],
)
def test_a_broken_package_is_named_and_replaces_no_family(tmp_path, monkeypatch, target, fault):
    (info := tmp_path / "broken-2.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 2.0\n")
    offers = f"[flarepipe.families]\nmine = {target}\nservice = {target}\n"
    (info / "entry_points.txt").write_text(offers)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=f"'mine' of broken 2.0 .*{fault}"):
        family_named("mine")
    with pytest.raises(InputError, match=r"use one of service, .*, mine\."):
        family_named("mien")
    assert family_named("service").__name__ == "ServiceNetwork"


def test_a_model_serves_only_if_the_live_records_have_its_own_parameter(store):
    card = registry.bundled_card()
    card = card.model_copy(update={"spec": DatasetSpec(parameters=["default", "twist"])})
    write_records(store, "nrt", live := patch(1, -40, 0).with_columns(TWIST=1.0))
    write_values(store, "nrt", "TWIST", live.head(100))
    assert "the live records lack TWIST" in registry.why_not_live(store, card)
    write_values(store, "nrt", "TWIST", live.head(-10))
    assert registry.why_not_live(store, card) is None


@pytest.mark.slow
def test_the_example_is_installed_trained_judged_served_and_removed(tmp_path, monkeypatch):
    installed, store = tmp_path / "installed", trained_store(tmp_path)
    before = registry.serving_card(store, "modern")
    for name, value in offline_pip(installed).items():
        monkeypatch.setenv(name, value)
    source = shutil.copytree(EXAMPLE, tmp_path / "example")
    subprocess.run([sys.executable, "-m", "pip", "install", source], check=True)
    monkeypatch.syspath_prepend(installed)
    assert sum(len(path.read_text().splitlines()) for path in EXAMPLE.glob("*.*")) < 60

    def trained(**options):
        return train(store, load_settings(), until=TRAINED_UNTIL, family="analogues", **options)

    result = trained()
    card = result.card
    assert ("Code", "flarepipe 0.2.0, flarepipe-analogues 1.0") in card.facts()
    assert before.id in {comparison.rival for comparison in result.decision.comparisons}
    found = compare(store, [card, before], TRAINED_UNTIL, SUN_ENDS, every=timedelta(hours=12))
    key = "region", 24, "C"
    entries = [e for e in found.scores if (e["scope"], e["horizon_hours"], e["class"]) == key]
    skill = {entry["method"]: entry["bss"]["value"] for entry in entries}
    assert skill["climatology"] + 0.05 < skill["flarepipe"] != skill[before.id]

    # A parameter of the user's own, which they have up to T0 alone.
    records = long_sun().records.filter(pl.col("time") < T0)
    write_values(store, "definitive", "TWIST", records.with_columns(TWIST=pl.col("TOTUSJH").sqrt()))
    write_records(store, "nrt", long_sun().records)
    build_dataset(store, DatasetSpec(parameters=["default", "twist"]), "own")
    result = trained(dataset="own")
    assert not result.decision.promoted
    with pytest.raises(InputError, match="live records lack TWIST"):
        registry.promote(store, result.card.id, "modern")
    cases = gather(store, result.card.spec, [T0]).cases
    assert all(
        drivers["TWIST"] > 0 for drivers in Predictor.load(store, result.card).explain(cases)
    )
    assert np.isfinite(cases.windows[:, -1]).all() and len(cases)
    later = compare(store, [result.card], T0, SUN_ENDS, every=timedelta(days=5))
    assert "lack TWIST" in later.notes[0]

    with (installed / "flarepipe_analogues.py").open("a") as file:
        file.write("# Changed, without a new version.\n")
    assert trained(promote=True).card.id != card.id
    assert compute_forecast(store, card, T0)["p_m"].is_between(0, 1).all()
    registry.promote(store, before.id, "modern")

    shutil.rmtree(installed)
    absent = "not installed here. Install flarepipe-analogues 1.0"
    with pytest.raises(InputError, match=absent):
        compute_forecast(store, card, T0)
    with pytest.raises(InputError, match=absent):
        registry.promote(store, card.id, "modern")
