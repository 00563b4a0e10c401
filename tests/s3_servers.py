"""S3 servers on loopback: moto, and a real one."""

import json
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory

KEY_ID, SECRET_KEY = "dummy-key-id", "dummy-secret-key"
_START_SECONDS = 90


@contextmanager
def moto_server(on_request=lambda environ: None):
    """Gives the address. All moto servers of a process hold the same buckets."""
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    moto, one_at_a_time = DomainDispatcherApplication(create_backend_app), threading.Lock()

    def application(environ, start_response):
        on_request(environ)
        # S3 checks a write's condition and applies it in one step; moto does not.
        with one_at_a_time:
            return moto(environ, start_response)

    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()


@contextmanager
def seaweed_server(folder):
    """Runs SeaweedFS with its data in the folder, and gives the address of its S3 gateway."""
    parts = "master", "volume", "filer", "s3"
    ports = _free_ports([f"{part}.port{grpc}" for part in parts for grpc in ("", ".grpc")])
    credentials = [{"accessKey": KEY_ID, "secretKey": SECRET_KEY}]
    user = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
    config, log = folder / "s3.json", folder / "weed.log"
    config.write_text(json.dumps({"identities": [user]}))
    # The path of a Unix socket must be short.
    with TemporaryDirectory() as sockets, log.open("w") as output:
        options = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 16,
            "volume.max": 1000,  # each bucket takes several
            "volume.minFreeSpace": 0,
            "filer.localSocket": f"{sockets}/filer",
            "s3": "true",
            "s3.config": config,
            "s3.localSocket": f"{sockets}/s3",
            "s3.port.iceberg": 0,
        }
        command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
        with subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as server:
            try:
                deadline = time.monotonic() + _START_SECONDS
                while not _listens(ports["s3.port"]):
                    assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                    time.sleep(0.2)
                yield f"http://127.0.0.1:{ports['s3.port']}"
            finally:
                server.kill()


def _free_ports(names):
    with ExitStack() as stack:
        held = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in names}
        return {name: listener.getsockname()[1] for name, listener in held.items()}


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
