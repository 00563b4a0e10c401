from datetime import timedelta

import pytest

from flarepipe.dataset.spec import DatasetSpec
from flarepipe.model import registry
from flarepipe.model.predictor import Predictor
from flarepipe.model.registry import Comparison
from flarepipe.training.gate import BASELINE, decide, judge
from tests.making import SUN_ENDS, quick_train, trained_store

VETERAN = registry.bundled_card()
PEER = VETERAN.model_copy(update={"id": "new"})
OLDER = PEER.model_copy(update={"train_end": VETERAN.train_end - timedelta(days=30)})
JUNIOR = PEER.model_copy(update={"days": 90, "flaring_regions": 30})


def compared(rival, low, high, regions=20):
    numbers = {"rows": 999, "flaring_regions": regions, "gain": 0, "low": low, "high": high}
    return [Comparison(rival=rival, flare_class="M", **numbers)]


@pytest.mark.parametrize(
    ("card", "comparisons", "promoted"),
    [
        (PEER, compared(VETERAN.id, -2, 1), True),
        (PEER, [], True),
        (PEER, compared(VETERAN.id, -2, -1), False),
        (PEER, compared(VETERAN.id, 1, 2) + compared(BASELINE, -2, -1), False),
        (OLDER, compared(BASELINE, 1, 2), False),
        (PEER.model_copy(update={"spec": DatasetSpec(horizons_hours=(24,))}), [], False),
        (JUNIOR, [], False),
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


def test_a_retrained_model_passes_although_the_last_one_saw_its_months_and_a_spoilt_one_fails(
    tmp_path,
):
    store = trained_store(tmp_path)
    last_week = quick_train(store, until=SUN_ENDS - timedelta(days=7), promote=True).card
    result = quick_train(store)
    assert last_week.trained_on(result.card.held_back_from, result.card.train_end)
    assert [c.rival for c in result.decision.comparisons] == [BASELINE, last_week.id]
    assert result.decision.promoted
    assert registry.read_service(store).decisions[-1] == result.decision

    spoilt = Predictor.load(store, result.card, registry.TRIAL_WEIGHTS)
    spoilt.network.with_history.offset += 4
    card = result.card.model_copy(update={"id": "spoilt"})
    registry.register(store, card, {registry.TRIAL_WEIGHTS: spoilt.to_bytes()})
    decision = judge(store, card)
    assert not decision.promoted
    assert all(comparison.high < 0 for comparison in decision.comparisons)
