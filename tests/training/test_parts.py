"""Each part of a model is fitted, judged and kept on its own."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.errors import NotEnoughDataError
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.forecast.issue import compute_forecast
from flarepipe.inputs.past import sun_examples
from flarepipe.model import registry
from flarepipe.model.service import Decision
from flarepipe.periods import DAY_AHEAD, Period
from flarepipe.scores import Estimate
from flarepipe.settings import Settings
from flarepipe.training import sun_part
from flarepipe.training.gate import judge
from flarepipe.training.parts import Part, parts_of, register_model
from flarepipe.training.sun_part import choose_sun_part
from flarepipe.training.train import _decide, train
from tests.making import T0, add_bulletins, add_flares, fill, hours, long_sun

DAYS = 800


def add_cycle(store):
    """Years of flares before ``T0`` whose rate rises and falls every 40 days."""
    rng = np.random.default_rng(0)
    hour = np.arange(-24 * DAYS, 0)
    hour = hour[rng.random(len(hour)) < 0.06 + 0.05 * np.sin(hour / 150)]
    classes = rng.choice(["B5.0", "C2.0", "M1.0"], len(hour), p=[0.3, 0.45, 0.25])
    flares = [(int(h), c, 13500 + int(h) // 200) for h, c in zip(hour, classes, strict=True)]
    add_flares(store, flares, covered=(-24 * DAYS, 0))


def test_a_short_record_keeps_the_bundled_whole_sun_part(store):
    build_dataset(fill(store, long_sun()), DatasetSpec(stride_hours=6))
    result = train(store, Settings(), family="logistic")
    bundled = registry.bundled_card()
    assert result.card.whole_sun == bundled.whole_sun
    assert result.card.years == [*bundled.years, 2024]
    assert result.card.regions_id != bundled.regions_id
    assert "whole-Sun part of 7,795 days is kept" in result.decision.reason


def test_flares_alone_train_a_model_that_has_seen_nothing_later(store):
    add_cycle(store)
    add_bulletins(store, -20, -1)
    settings, until = Settings(flux_scale="as-reported"), T0 - timedelta(days=10)
    with pytest.raises(NotEnoughDataError):
        train(store, settings, until=T0 - timedelta(days=DAYS - 100))
    result = train(store, settings, until=until)
    assert result.decision.promoted
    assert result.card.trained == [(hours(-24 * DAYS), until)] * 2
    forecast = compute_forecast(store, result.card, T0)
    assert set(forecast["mode"]) == {"hindcast"} and forecast["p_m"].null_count() == 0
    add_bulletins(store, -20, -1, flux=250, p_m=0.9)  # ten days of bulletins taught it nothing
    assert compute_forecast(store, result.card, T0)["p_m"].equals(forecast["p_m"])


def test_a_whole_sun_part_replaces_a_longer_trained_one_only_if_shown_better(store):
    add_cycle(store)
    examples = sun_examples(store, load_catalogue(store, "modern"), "modern", T0)
    own, _ = choose_sun_part(examples, None)

    def chosen(shift, days, *, reads_bulletins=False):
        record = own.fields["whole_sun"].model_copy(update={"id": "other", "days": days})
        weights = {
            file: {key: a + shift * key.endswith("offset") for key, a in arrays.items()}
            for file, arrays in own.weights.items()
        }
        weights[registry.WEIGHTS]["disk.sun.fitted"][-1] = reads_bulletins
        rival = Part(own.fields | {"whole_sun": record}, weights)
        return "theirs" if choose_sun_part(examples, rival)[0] is rival else "own"

    assert [chosen(0, 8000), chosen(3, 8000), chosen(0, DAYS)] == ["theirs", "own", "own"]
    assert chosen(0, DAYS, reads_bulletins=True) == "theirs"


def test_the_rule_for_a_whole_sun_part(store, monkeypatch):
    add_cycle(store)
    examples = sun_examples(store, load_catalogue(store, "modern"), "modern", T0)
    own, _ = choose_sun_part(examples, None)
    monkeypatch.setattr(sun_part, "_fit", lambda *_: own)

    def replaces(low, high, *, fortnights=20, day=DAY_AHEAD, **theirs):
        record = own.fields["whole_sun"].model_copy(update={"id": "other", **theirs})
        monkeypatch.setattr(
            sun_part, "_gains", lambda *_: {day: (fortnights, Estimate(0, low, high))}
        )
        return (
            choose_sun_part(examples, Part(own.fields | {"whole_sun": record}, own.weights))[0]
            is own
        )

    assert replaces(-1, 1) and not replaces(-2, -1, day=Period(48, 72))
    assert not replaces(-1, 1, trained=[(hours(-24 * DAYS), hours(24))])
    assert replaces(1, 2, days=8000) and not replaces(1, 2, fortnights=14, days=8000)


def test_a_new_whole_sun_part_is_judged_without_the_months_of_the_kept_regions(store):
    add_cycle(store)
    examples = sun_examples(store, load_catalogue(store, "modern"), "modern", T0)
    regions, sun = parts_of(store, registry.bundled_card())[0], choose_sun_part(examples, None)[0]
    assert judge(store, register_model(store, regions, sun)).promoted
    sun.fields["whole_sun"].id = "spoilt"
    for key, values in sun.weights[registry.WEIGHTS].items():
        if key.endswith("offset"):
            values += 6
    assert "final weights" in judge(store, register_model(store, regions, sun)).reason


def test_training_until_an_earlier_time_does_not_displace_a_longer_whole_sun(store, monkeypatch):
    add_cycle(store)
    passed = {"time": T0, "by": "gate", "promoted": True, "reason": ""}
    monkeypatch.setattr(
        "flarepipe.training.train.judge", lambda _, card: Decision(model_id=card.id, **passed)
    )
    result = train(store, Settings(), until=T0 - timedelta(days=430))
    assert result.card.whole_sun.days < 400 and not result.decision.promoted
    assert registry.serving_id(store, "modern") == registry.bundled_card().id


def test_less_than_a_rotation_fits_no_whole_sun_part(store):
    add_cycle(store)
    for days, fitted in (20, False), (40, True):
        end = T0 - timedelta(days=DAYS - days)
        examples = sun_examples(store, load_catalogue(store, "modern", end=end), "modern", end)
        weights = choose_sun_part(examples, None)[0].weights[registry.WEIGHTS]
        assert weights["disk.sun.fitted"].any() == fitted


def test_a_part_that_was_rolled_back_does_not_return_in_another_model(store, monkeypatch):
    add_cycle(store)
    passed = {"by": "gate", "promoted": True, "reason": ""}
    monkeypatch.setattr(
        "flarepipe.training.train.judge", lambda _, card: Decision(model_id=card.id, **passed)
    )
    regions, sun = parts_of(store, registry.bundled_card())

    def promoted(regions_id, sun_id):
        record = sun.fields["whole_sun"].model_copy(update={"id": sun_id})
        parts = (
            replace(regions, fields=regions.fields | {"regions_id": regions_id}),
            replace(sun, fields=sun.fields | {"whole_sun": record}),
        )
        return _decide(store, register_model(store, *parts), "").promoted

    assert promoted("sound", "first") and promoted("poor", "first")
    registry.roll_back(store, "modern")
    assert not promoted("poor", "second")
    assert promoted("sound", "second") and promoted("newer", "first")
