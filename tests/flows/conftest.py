import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

import pytest
from prefect import get_client
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterFlowRunId
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, temporary_settings

from flarepipe.flows.processes import prefect_command
from flarepipe.flows.serve import wait_for_server
from flarepipe.replay import synthetic_sun
from tests.processes import free_port


@pytest.fixture(scope="session")
def sun():
    """Seventy days from 2024-01-01: enough flare history for a forecast that is no fallback."""
    return synthetic_sun(days=70)


@pytest.fixture(scope="session")
def prefect_url():
    """One real server for all the tests."""
    port = free_port()
    url = f"http://127.0.0.1:{port}/api"
    quick = {"PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "5", "PREFECT_API_URL": url}
    command = prefect_command("server", "start", "--no-ui", "--port", str(port))
    with mock.patch.dict(os.environ, quick), command as server:
        with temporary_settings({PREFECT_API_URL: url}):
            wait_for_server(server)
        yield url
        APILogWorker.drain_all()
        EventsWorker.drain_all()


@pytest.fixture
def prefect(prefect_url, monkeypatch):
    """A client of the shared server, with this process and its children pointed at it."""
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    with temporary_settings({PREFECT_API_URL: prefect_url}), get_client(sync_client=True) as client:
        yield client


@pytest.fixture
def artifacts_of(prefect):
    def read(run_id):
        of_run = ArtifactFilter(flow_run_id=ArtifactFilterFlowRunId(any_=[run_id]))
        return {item.key: item for item in prefect.read_artifacts(artifact_filter=of_run)}

    return read


@pytest.fixture
def notifications(prefect, monkeypatch):
    """The bodies that a webhook block, set as the one to notify, has delivered."""
    received = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        CustomWebhookNotificationBlock(
            name="duty",
            url=f"http://127.0.0.1:{server.server_port}/",
            json_data={"text": "{{subject}}: {{body}}"},
        ).save("duty", overwrite=True)
        monkeypatch.setenv("FLAREPIPE_NOTIFY_BLOCK", "custom-webhook/duty")
        monkeypatch.setenv("FLAREPIPE_ALERT_P_M", "1")
        monkeypatch.setenv("FLAREPIPE_ALERT_P_X", "1")
        yield received
        server.shutdown()
