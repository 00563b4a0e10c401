"""Which days of a JSOC series have been fetched, and which of them will not change again."""

from collections.abc import Mapping
from datetime import date
from typing import TypedDict

from flarepipe.store import Store


class Entry(TypedDict):
    records: int
    settled: bool


class Ledger:
    """A small file per month, so that a look-up costs the same however long the history is."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._folder = store.state("fetched", name)
        self._lock_name = f"fetched-{name}"

    def read(self, days: list[date]) -> dict[date, Entry]:
        """The entries of those days that have been fetched."""
        months = {month: self._month(month) for month in {f"{day:%Y-%m}" for day in days}}
        entries = ((day, months[f"{day:%Y-%m}"].get(day.isoformat())) for day in days)
        return {day: entry for day, entry in entries if entry}

    def record(self, entries: Mapping[date, Entry]) -> None:
        """Note days of one month as fetched. Call it only once their records are stored."""
        (month,) = {f"{day:%Y-%m}" for day in entries}
        with self._store.lock(self._lock_name):
            before = self._month(month)
            after = before | {day.isoformat(): entry for day, entry in entries.items()}
            if after != before:
                self._folder.write_json(f"{month}.json", dict(sorted(after.items())))

    def _month(self, month: str) -> dict[str, Entry]:
        return self._folder.read_json(f"{month}.json") or {}
