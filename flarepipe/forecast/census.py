"""What forecasts/ holds in each month, found out without listing all of it.

S3 lists a thousand names a request, and a year of hourly issues has nine thousand. So the last
census is kept, and the next lists only the months since, those that had stray files, and one older
month in turn. A local folder can only be listed whole, so there every census is complete.
"""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator

from pydantic import BaseModel, Field, TypeAdapter

from flarepipe import times
from flarepipe.forecast.schema import issue_times
from flarepipe.store import StateFile, Store
from flarepipe.store.folder import LAST_NAME

#: Names are grouped by this many first characters, which for a forecast are ``YYYYMM``.
_PREFIX = 6


class Group(BaseModel):
    #: A digest of the names.
    names: str
    #: As ``YYYY-MM``. None if the group has only strays.
    month: str | None
    #: Parquet files that are no forecast. flarepipe passes them over, but a glob would not.
    strays: list[str]


class Census(BaseModel):
    groups: dict[str, Group] = {}
    #: The prefix from which on flarepipe may have written since.
    open_from: str = ""
    #: The older group that was listed last.
    turn: str = ""
    #: By month, the names that this census listed itself.
    listed: dict[str, list[str]] = Field(default={}, exclude=True)

    @property
    def months(self) -> dict[str, str]:
        """The months with forecasts, each with a digest that changes when it gains or loses one."""
        return {group.month: group.names for group in self.groups.values() if group.month}

    @property
    def strays(self) -> list[str]:
        return [name for group in self.groups.values() for name in group.strays]


_KEPT = StateFile("forecasts/census.json", TypeAdapter(Census))


def take_census(store: Store, *, complete: bool = False) -> Census:
    """Bring the kept census up to date, without writing. ``complete`` lists every name."""
    last = _KEPT.read(store)
    census = Census(open_from=_prefix(times.file_stamp(times.now())))
    ranges = [("", LAST_NAME)]
    if store.forecasts.backend.lists_ranges and not complete:
        older = [prefix for prefix in sorted(last.groups) if prefix < last.open_from]
        # Together the ranges leave no gap, so a file is found in the end whatever its name.
        edges = ["", *older[1:], last.open_from if older else ""]
        census.turn = next((p for p in older if p > last.turn), min(older, default=""))
        ranges = [(edges[-1], LAST_NAME)]
        for index, prefix in enumerate(older):
            if prefix == census.turn or last.groups[prefix].strays:
                ranges.append((edges[index], edges[index + 1]))

    groups = {p: g for p, g in last.groups.items() if not any(a <= p < b for a, b in ranges)}
    for after, before in ranges:
        for prefix, names in _by_prefix(store.forecasts.names(after, before)):
            groups[prefix] = group = _group(names, last.groups.get(prefix))
            if group.month:
                census.listed[group.month] = names
    census.groups = dict(sorted(groups.items()))
    return census


def keep_census(store: Store) -> Census:
    """Take a census, and store it for the next one to start from."""
    with store.lock("forecasts"):
        census = take_census(store)
        if census.model_dump() != _KEPT.read(store).model_dump():
            _KEPT.write(store, census)
    return census


def reopen_census(store: Store, name: str) -> None:
    """Have the next census list this name. Call it before writing, under the forecasts' lock."""
    census = _KEPT.read(store)
    if _prefix(name) < census.open_from:
        census.open_from = _prefix(name)
        _KEPT.write(store, census)


def _prefix(name: str) -> str:
    return name[:_PREFIX]


def _by_prefix(names: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Split names that are in order, without looking at each."""
    start = 0
    while start < len(names):
        end = bisect_right(names, prefix := _prefix(names[start]), key=_prefix)
        yield prefix, names[start:end]
        start = end


def _group(names: list[str], before: Group | None) -> Group:
    hashed = hashlib.sha256("/".join(names).encode(errors="replace")).hexdigest()
    if before and before.names == hashed:
        return before
    issued = issue_times(names)
    month = next(map(times.month_name, issued.values()), None)
    strays = [name for name in names if name.endswith(".parquet") and name not in issued]
    return Group(names=hashed, month=month, strays=strays)
