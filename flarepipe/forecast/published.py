"""Which forecast the site shows as its newest."""

from datetime import datetime

from pydantic import AwareDatetime, TypeAdapter

from flarepipe.store import Store

_NAME = "published.json"
_TIME = TypeAdapter(AwareDatetime)


def note_published(store: Store, issue_time: datetime) -> None:
    store.state("site").write_bytes(_NAME, _TIME.dump_json(issue_time))


def published_time(store: Store) -> datetime | None:
    return store.state("site").read_rebuildable(_NAME, _TIME.validate_json)
