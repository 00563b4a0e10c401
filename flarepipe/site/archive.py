"""The kept pages of the daily forecasts, the links between them, and their index.

A small table says which days have a page. So keeping a day writes only its page, the links of its
two neighbours and the index of its month, however many days there are.
"""

import re
from collections.abc import Iterable
from datetime import datetime

import polars as pl

from flarepipe import times
from flarepipe.frames import UTC_TIME
from flarepipe.site.desk import Desk
from flarepipe.site.rendering import render
from flarepipe.store import Store

INDEX = "archive.html"
_TABLE = "archive.parquet"
#: A row for each daily forecast. One that waits for its page has only its ``issue_time``.
_SCHEMA = pl.Schema(
    {
        "issue_time": UTC_TIME,
        "p_m": pl.Float64(),
        "p_x": pl.Float64(),
        "status": pl.String(),
        "mode": pl.String(),
        "leader": pl.String(),
    }
)
_TIME, _KEPT = pl.col("issue_time"), pl.col("mode").is_not_null()
_LINKS = re.compile(rb'<nav id="days".*?</nav>', re.DOTALL)
_ENDING = b"</html>"


def page_name(time: datetime) -> str:
    return f"{times.file_stamp(time)}.html"


class Archive:
    """Its user holds the lock ``site``."""

    def __init__(self, store: Store) -> None:
        self._site, self._synthetic = store.site, store.synthetic
        stored = store.site.read_frame(_TABLE, disposable=True)
        self.is_new = stored is None
        self._days = _SCHEMA.to_frame() if stored is None else stored

    @property
    def last_day(self) -> datetime | None:
        return self._days.select(_TIME.max()).item()

    @property
    def waiting(self) -> list[datetime]:
        """The days that have no page yet, newest first."""
        return self._days.filter(~_KEPT)["issue_time"].reverse().to_list()

    def expect(self, days: Iterable[datetime]) -> None:
        """Note daily forecasts. Those that have no page then wait for one."""
        new = pl.DataFrame({"issue_time": list(days)}, {"issue_time": UTC_TIME})
        new = new.join(self._days, on="issue_time", how="anti")
        if new.height:
            self._save(pl.concat([self._days, new], how="diagonal"))

    def survey(self, days: list[datetime]) -> None:
        """Make these the only days. Each whose page is lost or cut short waits for a new one."""
        kept = self._days.filter(_KEPT, _TIME.is_in(pl.Series(days, dtype=UTC_TIME).implode()))
        endings = self._site.endings([page_name(t) for t in kept["issue_time"]], len(_ENDING))
        self._days = kept.filter(pl.Series([e == _ENDING for e in endings], dtype=pl.Boolean))
        self.expect(days)
        self._save(self._days, months=self._months())

    def write(self, name: str, time: datetime, page: bytes) -> None:
        """Write the page of an issue, with links to the kept days on either side of it."""
        self._site.write_bytes(name, self._linked(name, time, page))

    def relink(self, name: str, time: datetime) -> bool:
        """Bring a page's links up to date, and leave the rest. False if it is lost or cut short."""
        page = self._site.read(name, bytes)
        if not (page and page.endswith(_ENDING)):
            return False
        if (linked := self._linked(name, time, page)) != page:
            self._site.write_bytes(name, linked)
        return True

    def _linked(self, name: str, time: datetime, page: bytes) -> bytes:
        kept = self._days.filter(_KEPT)["issue_time"]
        before, after = kept.filter(kept < time).last(), kept.filter(kept > time).first()
        links = render(
            "links.html", before=before, after=after, name=name, page_name=page_name, index=INDEX
        )
        return _LINKS.sub(lambda _: links.encode(), page, count=1)

    def keep(self, desk: Desk, page: bytes) -> None:
        """Write the page of a daily forecast, and link to it."""
        self.write(page_name(desk.time), desk.time, page)
        known = (region.name for region in desk.regions if region.row["p_m"] is not None)
        entry = pl.DataFrame([desk.issue | {"leader": next(known, None)}], _SCHEMA)
        if not self._days.filter(desk.time == _TIME).equals(entry):
            self._replace(desk.time, entry)

    def remove(self, time: datetime) -> None:
        """Delete an issue's page and the links to it."""
        if time in self._days["issue_time"]:
            self._replace(time, _SCHEMA.to_frame())
        self._site.delete(page_name(time))

    def _replace(self, time: datetime, entry: pl.DataFrame) -> None:
        self._days = pl.concat([self._days.filter(time != _TIME), entry]).sort(_TIME)
        kept = self._days.filter(_KEPT)["issue_time"]
        for neighbour in (*kept.filter(kept < time).tail(1), *kept.filter(kept > time).head(1)):
            if not self.relink(page_name(neighbour), neighbour):
                lost = pl.when(neighbour != _TIME).then(pl.exclude("issue_time"))
                self._days = self._days.with_columns(lost)
        self._save(self._days, months=[times.month_name(time)])

    def _months(self) -> list[str]:
        months = _TIME.filter(_KEPT).dt.truncate("1mo").unique().sort().dt.strftime("%Y-%m")
        return self._days.select(months).to_series().to_list()

    def _save(self, days: pl.DataFrame, months: Iterable[str] = ()) -> None:
        """The table goes last, so that a run that is cut off is repeated by the next."""
        self._days = days.sort(_TIME)
        for month in months:
            self._write_index(f"{month}.html", month, others=None)
        every_month = self._months()
        self._write_index(INDEX, max(every_month, default=None), others=every_month)
        self._site.write_frame(_TABLE, self._days)

    def _write_index(self, name: str, month: str | None, others: list[str] | None) -> None:
        days = self._days.filter(_KEPT, _TIME.dt.strftime("%Y-%m") == (month or ""))
        page = render(
            "archive.html",
            month=month and times.month_bounds(month)[0],
            days=days.reverse().to_dicts(),
            months=others and [times.month_bounds(other)[0] for other in others],
            waiting=len(self.waiting) if name == INDEX else 0,
            page_name=page_name,
            index=INDEX,
            synthetic=self._synthetic,
        )
        self._site.write_bytes(name, page.encode())
