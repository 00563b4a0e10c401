from datetime import timedelta

import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock, SlackWebhook
from typer.testing import CliRunner

from flarepipe import times
from flarepipe.cli import app
from flarepipe.errors import InputError, SourceError
from flarepipe.flows.notify import report_faults, send_test_message
from flarepipe.flows.steps import PATIENCE, pipeline, skipped
from flarepipe.settings import load_settings

pytestmark = pytest.mark.usefixtures("prefect")


def test_a_flow_that_keeps_failing_is_reported_once_and_so_is_its_recovery(notifications):
    @pipeline
    def job(end):
        if end == "fail":
            raise SourceError("Cannot reach the store")
        return skipped("Nothing to do") if end == "skip" else None

    counts = []
    for end in "work", "fail", "skip", "fail", "work", "work":
        job(end, return_state=True)
        counts.append(len(notifications))
    assert counts == [0, 1, 1, 1, 2, 2]
    assert "job failed: Cannot reach the store" in notifications[0]
    assert "recovered: Working again: the job flow." in notifications[1]


def test_a_fault_that_comes_and_goes_is_not_reported_until_it_lasts(notifications):
    start, counts = times.now(), ""
    for hour, failing in enumerate("x-x-xxx-x---"):
        with times.running_from(start + timedelta(hours=hour)):
            outcomes = {"JSOC": "down" if failing == "x" else None, "Publish": None}
            report_faults(load_settings(), "degraded", outcomes, PATIENCE)
        counts += str(len(notifications))
    assert counts == "000001111122"


def test_the_test_message_says_when_alerts_come(notifications, monkeypatch):
    monkeypatch.setenv("FLAREPIPE_ALERT_P_M", "0.5")
    monkeypatch.setenv("FLAREPIPE_SITE_URL", "https://example.org/flares")
    monkeypatch.setenv("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "INFO")
    assert CliRunner().invoke(app, ["test-alert"]).exit_code == 0
    (message,) = notifications
    assert "class M starts at 50% and ends under 33%" in message and "example.org/flares" in message


@pytest.mark.parametrize(("block", "message"), [("off", "is off"), ("slack-webhook/no", "no such")])
def test_a_test_message_without_a_block_says_what_to_do(block, message):
    with pytest.raises(InputError, match=message):
        send_test_message(load_settings(notify_block=block))


def test_a_message_that_the_webhook_refuses_is_an_error_without_its_address(replay):
    url = replay.urls["swpc_url"] + "hunter2"  # which takes no POST
    SlackWebhook(url=url.replace("http", "json")).save("refusing", overwrite=True)
    CustomWebhookNotificationBlock(name="refusing", url=url).save("refusing", overwrite=True)
    for kind in "slack-webhook", "custom-webhook":
        with pytest.raises(SourceError, match="Cannot notify") as failure:
            send_test_message(load_settings(notify_block=f"{kind}/refusing"))
        assert "hunter2" not in str(failure.value)
