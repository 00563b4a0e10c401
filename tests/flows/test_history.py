import json

import pytest
import torch

from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.sheet import read_sheet
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.errors import InputError
from flarepipe.flows.history import backfill, refresh
from flarepipe.flows.retraining import retrain
from flarepipe.sharp.records import stored_months
from flarepipe.times import DAY, as_utc
from tests.making import fill, long_sun

pytestmark = pytest.mark.usefixtures("prefect")

PERIOD = as_utc("2024-01-30"), as_utc("2024-02-02")


def test_a_backfill_goes_month_by_month_and_does_without_one_flare_service(
    store, replay, artifacts_of
):
    replay.down = {"hek"}
    state = backfill(*PERIOD, return_state=True)
    assert (state.name, state.message[:3]) == ("Degraded", "HEK")
    table = json.loads(artifacts_of(state.state_details.flow_run_id)["backfill"].data)
    assert [(row["month"], row["days"]) for row in table] == [("2024-02", 1), ("2024-01", 2)]
    assert list(stored_months(store, "definitive")) == ["2024-01", "2024-02"]


def test_a_failed_backfill_notifies_and_logs_neither_traceback_nor_token(
    replay, notifications, monkeypatch, caplog
):
    monkeypatch.setenv("FLAREPIPE_JSOC_URL", replay.urls["jsoc_url"] + "token-hunter2/")
    state = backfill(*PERIOD, return_state=True)
    assert state.is_failed()
    (notification,) = notifications
    assert "backfill failed: JSOC gave no usable reply" in notification
    assert "HTTP 404" in caplog.text
    assert "Traceback" not in caplog.text
    assert "hunter2" not in caplog.text + state.message + notification


def test_a_young_store_is_refreshed_and_its_retraining_skipped(store, set_clock, monkeypatch):
    monkeypatch.setattr("flarepipe.flows.history.REFRESHED", PERIOD[1] - PERIOD[0])
    set_clock(PERIOD[1])
    assert refresh(return_state=True).name == "Completed"
    assert read_sheet(store, "default").windows > 100
    assert retrain(return_state=True).name == "Skipped"


@pytest.mark.slow
def test_retraining_takes_a_dataset_and_a_family(store):
    build_dataset(fill(store, long_sun()), DatasetSpec(stride_hours=3), "sparse")
    card = retrain(dataset="sparse", family="logistic").card
    assert (card.dataset, card.family) == ("sparse", "logistic")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_run_that_demands_a_gpu_says_that_there_is_none():
    with pytest.raises(InputError, match="demands a GPU"):
        retrain(require_gpu=True)


def test_a_refresh_fetches_the_lorentz_forces_that_the_dataset_has_kept(
    store, set_clock, monkeypatch
):
    monkeypatch.setattr("flarepipe.flows.history.REFRESHED", PERIOD[1] - PERIOD[0])
    set_clock(PERIOD[1])
    backfill(PERIOD[0], PERIOD[0] + DAY, lorentz=True)
    before = build_dataset(store, DatasetSpec(parameters=("all",))).windows
    refresh()
    assert read_sheet(store, "default").windows > 2 * before > 0
