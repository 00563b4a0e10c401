"""Prefect flows: the order of the stages, their retries and their artifacts."""

import os

#: Prefect reads these once, at import. Without them it reports usage to its makers.
TELEMETRY_OFF = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
for _name, _value in TELEMETRY_OFF.items():
    os.environ.setdefault(_name, _value)
# The default of 20 s is too short for a busy machine to create Prefect's database.
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "180")
# Runs share a machine, and torch's idle threads would otherwise spin and starve each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# The embedded server and the replay are on loopback, which a proxy cannot reach.
if (_direct := os.getenv("no_proxy") or os.getenv("NO_PROXY", "")) != "*":
    os.environ["no_proxy"] = f"{_direct},127.0.0.1".strip(",")
