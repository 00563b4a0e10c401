"""Helpers for tests of deployed flows."""

from dataclasses import replace
from datetime import timedelta

import polars as pl
from prefect.client.schemas.filters import DeploymentFilter

from tests.processes import wait_for


def start(client, flow, state=None, **parameters):
    deployment = client.read_deployment_by_name(f"{flow}/flarepipe")
    return client.create_flow_run_from_deployment(deployment.id, parameters=parameters, state=state)


def runs_of(client, flow, name="flarepipe"):
    deployment = client.read_deployment_by_name(f"{flow}/{name}")
    return client.read_flow_runs(deployment_filter=DeploymentFilter(id={"any_": [deployment.id]}))


def ended(client, run):
    wait_for(lambda: client.read_flow_run(run.id).state.is_final())
    return client.read_flow_run(run.id)


def with_flares(sun, classes):
    """The Sun with flares of these classes at these peak times, and none in the hours around."""
    near = timedelta(hours=3)
    others = sun.flares.filter(~pl.col("peak").is_between(min(classes) - near, max(classes) + near))
    like = others.filter(pl.col("peak") < min(classes)).drop_nulls("noaa_ar").row(-1, named=True)
    rise, decay = timedelta(minutes=6), timedelta(minutes=10)
    added = [
        like | {"start": peak - rise, "peak": peak, "end": peak + decay, "goes_class": goes_class}
        for peak, goes_class in classes.items()
    ]
    return replace(sun, flares=others.vstack(pl.DataFrame(added, others.schema)).sort("start"))
