"""When each source last answered and last failed, for `flarepipe status`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from pydantic import BaseModel

from flarepipe import times
from flarepipe.errors import SourceError
from flarepipe.store import Store


class Outcome(BaseModel, frozen=True):
    last_success: datetime | None = None
    last_failure: datetime | None = None
    #: Why the latest attempt failed; None if it succeeded.
    error: str | None = None


@contextmanager
def recording(store: Store, source: str) -> Iterator[None]:
    """Note whether the block, which asks the source, ends well or in a SourceError."""
    try:
        yield
    except SourceError as error:
        _update(store, source, last_failure=times.now(), error=str(error))
        raise
    _update(store, source, last_success=times.now(), error=None)


def read_outcomes(store: Store) -> dict[str, Outcome]:
    sources = (name.removesuffix(".json") for name in store.state("sources").files(".json"))
    return {source: _read(store, source) for source in sources}


def _read(store: Store, source: str) -> Outcome:
    return store.state("sources").read(f"{source}.json", Outcome.model_validate_json) or Outcome()


def _update(store: Store, source: str, **changes: object) -> None:
    outcome = _read(store, source).model_copy(update=changes)
    store.state("sources").write_json(f"{source}.json", outcome.model_dump(mode="json"))
