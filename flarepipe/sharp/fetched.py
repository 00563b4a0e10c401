"""Which days of a JSOC series have been fetched, and which of them will not change again."""

from dataclasses import dataclass
from datetime import date, timedelta

from pydantic import TypeAdapter

from flarepipe.store import StateFile, Store
from flarepipe.times import DAY


@dataclass
class FetchedDay:
    records: int
    settled: bool


_MONTH = TypeAdapter(dict[date, FetchedDay])


@dataclass(frozen=True)
class FetchedDays:
    """The days of one series, in a file per month. A damaged month is fetched again."""

    store: Store
    series: str

    def months(self) -> list[str]:
        return list(self.store.state("fetched", self.series).months(".json"))

    def of_month(self, month: str) -> dict[date, FetchedDay]:
        return self._file(month).read(self.store)

    def read(self, days: list[date]) -> dict[date, FetchedDay]:
        """Those of the days that have been fetched."""
        months = map(self.of_month, {f"{day:%Y-%m}" for day in days})
        return {day: entry for month in months for day, entry in month.items() if day in days}

    def record(self, entries: dict[date, FetchedDay]) -> None:
        """Note days of one month as fetched. Call it only once their records are stored."""
        with self._file(f"{min(entries):%Y-%m}").editing(self.store) as days:
            days |= entries

    def reopen(self, since: date, today: date, revised_for: timedelta) -> None:
        """Forget days after today. Unsettle empty days from ``since``, and those just before."""
        months = [month for month in self.months() if month >= f"{since:%Y-%m}"]
        empty = [d for month in months for d, e in self.of_month(month).items() if not e.records]
        doubtful = {day - back * DAY for day in empty for back in range(revised_for.days + 1)}
        for month in months:
            with self._file(month).editing(self.store) as days:
                for day in list(days):
                    days[day].settled &= day not in doubtful
                    if day > today:
                        del days[day]
            if not days:
                self.store.state("fetched", self.series).delete(f"{month}.json")

    def _file(self, month: str) -> StateFile[dict[date, FetchedDay]]:
        return StateFile(f"fetched/{self.series}/{month}.json", _MONTH)
