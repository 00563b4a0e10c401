import re
from datetime import timedelta
from itertools import product
from operator import attrgetter

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
import torch

from flarepipe.errors import InputError
from flarepipe.model import registry
from flarepipe.model.predictor import Predictor
from flarepipe.model.service import Gain
from flarepipe.periods import DAY_AHEAD
from flarepipe.times import DAY
from flarepipe.training import gate
from flarepipe.training.gate import BASELINE, decide, judge
from tests.making import SUN_ENDS, quick_train, trained_store

FINAL, BOTH = [registry.WEIGHTS], [registry.WEIGHTS, registry.TRIAL_WEIGHTS]
VETERAN = registry.bundled_card()
PEER = VETERAN.model_copy(update={"id": "new"})
START, END = VETERAN.regions_trained[0]
OLDER = PEER.model_copy(update={"regions_trained": [(START, END - timedelta(days=30))]})
JUNIOR = PEER.model_copy(update={"days": 90, "flaring_regions": 30})


def compared(rival, low, high, regions=20, scope="region"):
    numbers = {"rows": 999, "flaring_regions": regions, "gain": 0, "low": low, "high": high}
    return [Gain(rival=rival, scope=scope, flare_class="M", **numbers)]


@pytest.mark.parametrize(
    ("card", "comparisons", "promoted"),
    [
        (PEER, compared(VETERAN.id, -2, 1), True),
        (PEER, [], True),
        (PEER, compared(VETERAN.id, -2, -1), False),
        (PEER, compared(VETERAN.id, 1, 2) + compared(BASELINE, -2, -1), False),
        (OLDER, compared(BASELINE, 1, 2), False),
        (PEER.model_copy(update={"periods": {"region": [DAY_AHEAD]}}), [], False),
        (OLDER, compared(VETERAN.id, 1, 2), True),
        (PEER.model_copy(update={"days": 90}), [], False),
        (PEER.model_copy(update={"flaring_regions": 30}), [], False),
        (JUNIOR, compared(VETERAN.id, 1, 2, scope="full_disk"), False),
        (JUNIOR, compared(VETERAN.id, -1, 2) + compared(BASELINE, 1, 2), False),
        (JUNIOR, compared(VETERAN.id, 1, 2, regions=6), False),
        (JUNIOR, compared(VETERAN.id, 1, 2), True),
    ],
)
def test_the_rule(card, comparisons, promoted):
    assert decide(card, VETERAN, comparisons)[0] is promoted


def test_a_first_model_need_only_not_be_worse_than_the_baseline():
    assert decide(JUNIOR, None, compared(BASELINE, -2, 1))[0]
    assert not decide(JUNIOR, None, compared(BASELINE, -2, -1))[0]


@pytest.mark.parametrize(("with_m", "with_c", "judged"), [(5, 9, "M"), (4, 5, "C"), (4, 4, None)])
def test_a_class_is_judged_once_five_regions_have_flared_at_it(with_m, with_c, judged):
    """Each region has two patches, of three rows each."""
    region = np.arange(60) // 6
    rows = pl.DataFrame(
        {"harpnum": np.arange(60) // 3, "noaa_ars": (region + 13600)[:, None].tolist()}
    )
    rows = rows.with_columns(
        scope=pl.lit("region"),
        observed_m=pl.Series(region < with_m).cast(float),
        observed_c=pl.Series(region < with_c).cast(float),
        **dict.fromkeys(["p_c", "p_m", "rival_p_c", "rival_p_m"], 0.5),
    )
    gain = gate.brier_gain(rows, gate._blocks)
    assert (gain and (gain[0]["flare_class"], gain[0]["flaring_regions"])) == (
        judged and (judged, 5)
    )


@pytest.fixture(scope="module")
def retrained(tmp_path_factory):
    """A store, last week's model, and this week's result. Tests only add models to it."""
    store = trained_store(tmp_path_factory.mktemp("gate"))
    last_week = quick_train(store, until=SUN_ENDS - timedelta(days=7), promote=True).card
    result = quick_train(store)
    assert registry.read_service(store).decisions[-1] == result.decision
    registry.promote(store, last_week.id, "modern")
    return store, last_week, result


def spoilt(retrained, files, change):
    """A registered copy of this week's model, with a change to these weights."""
    store, _, result = retrained
    weights = {}
    for name in BOTH:
        predictor = Predictor.load(store, result.card, name)
        if name in files:
            with torch.no_grad():
                change(predictor)
        weights[name] = safetensors.numpy.save(predictor.arrays())
    card = result.card.model_copy(update={"id": "spoilt"})
    registry.register(store, card, weights)
    return store, card


def shift(part, by, where=...):
    def change(predictor):
        for name, offset in attrgetter(part.replace("network", "family.network"))(
            predictor
        ).named_buffers():
            if name.endswith("offset"):
                offset[where] += by

    return change


def test_a_retrained_model_passes_although_the_last_one_saw_its_months(retrained):
    _, last_week, result = retrained
    assert last_week.trained_on(result.card.held_back_from, result.card.train_end)
    assert result.decision.promoted
    judged = {(c.rival, c.scope, c.horizon_hours) for c in result.decision.comparisons}
    assert judged >= set(product([BASELINE], ["region", "full_disk"], [12, 24]))
    assert (last_week.id, "region", 24) in judged


@pytest.mark.parametrize(
    ("files", "change", "reason"),
    [
        (BOTH, shift("network", 6, 2), "Worse than .* 24-hour region"),
        (BOTH, shift("disk", 12), "Worse than .* full-disk"),
        (FINAL, shift("network", -4, 0), "final weights .* 6-hour"),
        (FINAL, shift("disk", 6), "final weights .* full-disk"),
        (FINAL, shift("network", -30, (..., -1)), r"final weights .* X\+"),
        (FINAL, shift("network.without_history", -30), "final weights"),
        (FINAL, shift("from_history", 30), "final weights"),
    ],
)
def test_a_fault_in_one_part_of_a_model_keeps_it_out(retrained, files, change, reason):
    decision = judge(*spoilt(retrained, files, change))
    assert not decision.promoted
    assert re.search(reason, decision.reason)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_weights_that_are_not_finite_never_go_into_service(retrained, value):
    store, card = spoilt(retrained, FINAL, shift("network.without_history", value, (0, 0)))
    assert not judge(store, card).promoted
    with pytest.raises(InputError, match="NaN or infinity"):
        registry.promote(store, card.id, "modern")


def test_a_trial_that_has_no_full_disk_is_not_judged_on_it(retrained):
    store, card = spoilt(retrained, [registry.TRIAL_WEIGHTS], shift("disk", 12))
    decision = judge(store, card.model_copy(update={"trial_has_disk": False}))
    assert decision.promoted
    assert {c.scope for c in decision.comparisons} == {"region"}


def test_a_decision_of_the_first_release_loads():
    stored = {"rival": "old", "flare_class": "M", "rows": 9, "flaring_regions": 5}
    assert Gain(**stored, gain=0, low=-1, high=1).subject == "region M+"


def test_only_the_held_back_months_are_judged_and_nothing_after_them(retrained):
    store, card, _ = retrained
    rows = gate._held_back_forecasts(store, card, registry.TRIAL_WEIGHTS, card)
    assert rows["issue_time"].min() > card.held_back_from
    assert rows["valid_end"].max() <= card.regions_end
    assert 72 in rows["horizon_hours"]


def test_models_are_compared_only_on_what_neither_has_seen(retrained, monkeypatch):
    store, last_week, result = retrained
    card, offered = result.card, []
    monkeypatch.setattr(gate, "brier_gain", lambda rows, _: offered.append(rows))
    serving = last_week.model_copy(update={"held_back_from": card.held_back_from + 4 * DAY})
    trial = gate._held_back_forecasts(store, card, registry.TRIAL_WEIGHTS, card)
    gate._compare(store, card, trial, serving)
    rows = pl.concat(offered)
    there_at_first = trial.filter(issue_time=pl.min("issue_time"))["harpnum"].drop_nulls()
    assert len(there_at_first) and not set(there_at_first) & set(rows["harpnum"])
    against_serving = rows.filter(pl.col("rival_p_c").ne_missing(pl.col("logistic_p_c")))
    assert rows["issue_time"].min() < serving.held_back_from < against_serving["issue_time"].min()


def test_a_model_of_real_data_has_no_synthetic_rival(retrained):
    store, _, result = retrained
    decision = judge(store, result.card.model_copy(update={"synthetic": False}))
    assert {comparison.rival for comparison in decision.comparisons} == {BASELINE}
