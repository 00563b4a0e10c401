import shutil
from importlib.resources import files

import pytest
import safetensors.numpy

from flarepipe.errors import InputError, NotEnoughDataError, StoreError
from flarepipe.model import registry
from flarepipe.model.predictor import Predictor
from flarepipe.model.service import places
from tests.making import trained_store


def test_the_bundled_model_serves_an_empty_store_on_the_modern_scale_only(store):
    card = registry.card_in_service(store, "modern")
    assert not card.synthetic
    assert card.years == [*range(1996, 2015), 2020, 2021, 2022]
    assert card.live_ratios["TOTPOT"] > 1.5
    assert sum(len(f.read_bytes()) for f in (files("flarepipe.model") / "bundled").iterdir()) < 3e6
    with pytest.raises(NotEnoughDataError, match="on the modern flux scale"):
        registry.card_in_service(store, "as-reported")


def test_promotion_and_rollback_are_kept_in_order(tmp_path):
    store = trained_store(tmp_path)
    own, bundled = registry.serving_card(store, "modern").id, registry.bundled_card().id
    registry.promote(store, bundled, "modern")
    assert registry.serving_card(store, "modern").id == bundled
    assert [registry.roll_back(store, "modern").model_id for _ in range(2)] == [own, bundled]
    decided = [decision.model_id for decision in registry.read_service(store).decisions]
    assert decided == [own, bundled, own, bundled]
    with pytest.raises(InputError, match="No earlier model"):
        registry.roll_back(store, "modern")
    with pytest.raises(InputError, match="lists the models"):
        registry.promote(store, "nonesuch", "modern")


def test_each_flux_scale_has_its_own_model_in_service(store):
    bundled = registry.bundled_card()
    spec = bundled.spec.model_copy(update={"flux_scale": "as-reported"})
    weights = {registry.WEIGHTS: safetensors.numpy.save(Predictor.load(store, bundled).arrays())}
    registry.register(store, bundled.model_copy(update={"id": "old", "spec": spec}), weights)
    registry.promote(store, "old", "as-reported")
    assert registry.card_in_service(store, "as-reported").id == "old"
    assert registry.card_in_service(store, "modern") == bundled
    with pytest.raises(InputError, match="No earlier model"):
        registry.roll_back(store, "as-reported")


def test_damaged_weights_are_named(tmp_path):
    store = trained_store(tmp_path)
    card = registry.serving_card(store, "modern")
    store.model(card.id).write_bytes(registry.WEIGHTS, b"not weights")
    with pytest.raises(StoreError, match=r"weights\.safetensors is damaged"):
        Predictor.load(store, card)
    with pytest.raises(StoreError, match=r"weights\.safetensors is damaged"):
        registry.promote(store, card.id, "modern")


def test_rollback_to_a_deleted_model_changes_nothing(tmp_path):
    store = trained_store(tmp_path)
    own, bundled = registry.serving_id(store, "modern"), registry.bundled_card()
    registry.promote(store, bundled.id, "modern")
    shutil.rmtree(store.model(own).location())
    with pytest.raises(InputError, match=f"Cannot return to {own}"):
        registry.roll_back(store, "modern")
    assert registry.card_in_service(store, "modern") == bundled


def released_store(store):
    """As the first release left it: the bundled model's copy, and no service record."""
    registry.keep_in_store(store, registry.bundled_card())
    for folder, name in places(store):
        folder.delete(name)
    return store


def test_a_store_that_only_the_bundled_model_served_needs_no_record(store):
    assert registry.serving_card(released_store(store), "modern") == registry.bundled_card()


def test_a_model_that_awaits_the_gate_is_no_sign_of_a_lost_record(store):
    bundled = registry.bundled_card()
    registry.register(released_store(store), bundled.model_copy(update={"id": "new"}), {})
    assert registry.serving_card(store, "modern") == bundled


@pytest.mark.parametrize("content", [None, b'{"served": {"mod', b"{}"])
def test_a_lost_record_without_a_copy_is_refused_until_a_model_is_chosen(tmp_path, content):
    store = trained_store(tmp_path)
    own = registry.serving_card(store, "modern")
    for folder, name in places(store):
        folder.delete(name)
    if content:
        store.state("models").write_bytes("service.json", content)
    for _ in range(2):
        for act in registry.serving_card, registry.serving_id, registry.roll_back:
            with pytest.raises(StoreError, match=r"service\.json was damaged or deleted"):
                act(store, "modern")
        registry.register(store, own.model_copy(update={"id": "new"}), {})
    registry.promote(store, own.id, "modern")
    assert registry.serving_card(store, "modern") == own
    with pytest.raises(StoreError, match="in service is unknown"):
        registry.serving_card(store, "as-reported")


def test_a_copied_folder_or_a_damaged_card_does_not_spoil_the_list(tmp_path):
    store = trained_store(tmp_path)
    own = registry.serving_card(store, "modern")
    for suffix in " copy", ".bak":
        shutil.copytree(store.model(own.id).location(), store.model(own.id).location() + suffix)
    store.model("other").write_bytes(registry.CARD, b"{")
    assert registry.list_cards(store) == [own]
