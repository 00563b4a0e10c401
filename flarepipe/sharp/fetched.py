"""Which days of a JSOC series have been fetched, and which of them will not change again."""

import json
from collections.abc import Mapping
from datetime import date, timedelta
from typing import TypedDict

from flarepipe.store import Store


class Entry(TypedDict):
    records: int
    settled: bool


class FetchedDays:
    """The days of one series, in a file per month so that look-ups stay quick over the years."""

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

    def last(self) -> dict[date, Entry]:
        """The entries of the latest month."""
        months = list(self._folder.months(".json"))
        return {date.fromisoformat(d): e for m in months[-1:] for d, e in self._month(m).items()}

    def reopen(self, since: date, today: date, revised_for: timedelta) -> None:
        """Forget days after today. Unsettle empty days from ``since``, and those just before."""
        with self._store.lock(self._lock_name):
            names = [month for month in self._folder.months(".json") if month >= f"{since:%Y-%m}"]
            months = {month: self._month(month) for month in names}
            empty = [d for month in months.values() for d, e in month.items() if not e["records"]]
            doubtful = {
                str(date.fromisoformat(day) - timedelta(days=back))
                for day in empty
                for back in range(revised_for.days + 1)
            }
            for month, before in months.items():
                after = {
                    day: entry | {"settled": False} if day in doubtful else entry
                    for day, entry in before.items()
                    if day <= str(today)
                }
                if not after:
                    self._folder.delete(f"{month}.json")
                elif after != before:
                    self._folder.write_json(f"{month}.json", after)

    def _month(self, month: str) -> dict[str, Entry]:
        # A damaged month is fetched again.
        return self._folder.read_rebuildable(f"{month}.json", json.loads) or {}
