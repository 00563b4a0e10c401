import threading
from contextlib import ExitStack, suppress
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prefect import get_client
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterFlowRunId, DeploymentFilter
from prefect.exceptions import ObjectNotFound
from prefect.settings import PREFECT_API_URL, temporary_settings

from flarepipe import times
from flarepipe.flows.serve import private_server
from flarepipe.replay import synthetic_sun
from tests import postgres


@pytest.fixture(scope="session")
def sun():
    """Seventy days from 2024-01-01: enough flare history for a forecast that is no fallback."""
    return synthetic_sun(days=70)


@pytest.fixture
def present(replay):
    """The replay as a live service, whose Sun goes on until tomorrow."""
    replay.now = times.now()
    replay.sun = synthetic_sun(start=times.floor_day(replay.now) - timedelta(days=70), days=72)
    return replay


@pytest.fixture(scope="session")
def prefect_url(tmp_path_factory):
    """One real server for all the tests: on PostgreSQL where that is installed, or on SQLite."""
    settings = {"PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "5"}
    with ExitStack() as stack:
        if postgres.INSTALLED:
            database = stack.enter_context(postgres.postgres_server())
            settings["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = database
        yield stack.enter_context(private_server(tmp_path_factory.mktemp("prefect"), **settings))


@pytest.fixture
def prefect(prefect_url, monkeypatch):
    """A client of the shared server, with this process and its children pointed at it.

    No deployment outlives the test, nor any of its runs, which a later test's worker would take.
    """
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    with temporary_settings({PREFECT_API_URL: prefect_url}), get_client(sync_client=True) as client:
        yield client
        for deployment in client.read_deployments():
            runs = client.read_flow_runs(
                deployment_filter=DeploymentFilter(id={"any_": [deployment.id]})
            )
            client.delete_deployment(deployment.id)
            for run in runs:
                with suppress(ObjectNotFound):
                    client.delete_flow_run(run.id)


@pytest.fixture
def unscheduled(monkeypatch):
    """Deployments get no schedules, which would make a test depend on the time of day."""
    monkeypatch.setattr("flarepipe.flows.deploy._set_our_schedules", lambda *_: None)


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
