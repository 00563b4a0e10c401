"""The flow that trains a model, on the GPU pool where there is one."""

from datetime import datetime
from functools import partial

from prefect.states import State

from flarepipe import times
from flarepipe.errors import NotEnoughDataError
from flarepipe.training.train import train

from . import artifacts
from .steps import checked_store, finished, pipeline, skipped, step


@pipeline
def retrain(
    until: datetime | None = None,
    promote: bool = False,
    require_gpu: bool = False,
    dataset: str = "default",
    family: str = "service",
) -> State:
    """Train on what was known before until. The gate decides on service, unless promote is set."""
    store, settings = checked_store()
    until = until and times.as_utc(until)
    work = partial(train, store, settings, until=until, dataset=dataset, family=family)
    try:
        result = step("Train", partial(work, promote=promote, require_gpu=require_gpu))
    except NotEnoughDataError as error:
        # Usual on a young store, where the bundled model goes on serving.
        return skipped(str(error))
    artifacts.training(result.card, result.decision)
    return finished([], result)
