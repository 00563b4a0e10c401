"""Giving each issued forecast its outcomes, and doing only the work that is new.

A month is passed over unless a file that it depends on has changed or one of its periods has
ended. Within a month, only new issues are read, and only rows near a changed day are scored again.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl
from pydantic import AwareDatetime, BaseModel, TypeAdapter

from flarepipe import times
from flarepipe.errors import DamagedFileError, FlarepipeError
from flarepipe.flares.refresh import merged_months
from flarepipe.forecast.archive import issued_files, last_issue_time
from flarepipe.forecast.census import Census, keep_census
from flarepipe.forecast.schema import FILE_NAME, issue_times
from flarepipe.forecast.schema import SCHEMA as FORECAST
from flarepipe.settings import Settings
from flarepipe.sharp.records import stored_months
from flarepipe.store import StateFile, Store
from flarepipe.store.state import digest
from flarepipe.verification.files import IS_AUTOMATIC, MonthFiles, folders
from flarepipe.verification.outcomes import OBSERVED, Days, add_baselines, update_outcomes
from flarepipe.verification.sums import keep_sums
from flarepipe.verification.swpc import add_swpc


class _Month(BaseModel):
    """What a month's files were made from."""

    #: A digest of the names of its forecasts, and of the stamps of the data around it.
    inputs: str = ""
    #: The stamps of its two files.
    files: list[str | None] = []
    #: The forecasts that have rows still to be scored, each with when the next of them ends.
    waiting: dict[str, AwareDatetime] = {}
    days: Days = {}


_MONTHS = StateFile("verification/months.json", TypeAdapter(dict[str, _Month]))


def verify(store: Store, settings: Settings) -> int:
    """Score the forecasts whose period has passed, and count the rows that are new or changed.

    Each is scored on the flux scale that it was issued on, whatever the settings say now.
    A damaged file stops only the work that needs it, and its error is raised at the end.
    """
    if not (store.exists or last_issue_time(store)):  # taking the lock would create a store
        return 0
    changed = 0
    with store.lock("verification"):
        run = _Run(store, keep_census(store), times.now())
        stamps = [folder.months() for folder in folders(store)]
        ledger = _MONTHS.read(store)
        for month, inputs in _month_inputs(store, run.census, {*stamps[0], *stamps[1]}).items():
            entry = ledger.get(month, _Month())
            if entry.files != [found.get(month) for found in stamps]:
                entry = _Month()
            if entry.inputs == inputs and all(run.now < end for end in entry.waiting.values()):
                continue
            files = MonthFiles(store, month)
            try:
                rows, scored, entry = run.update(month, files.rows, entry)
            except FlarepipeError as error:
                run.faults.append(error)
                files.write(files.rows)  # so that the folder has one schema all the same
                continue
            files.write(rows)
            changed += _count_news(scored, files.rows)
            entry.inputs, entry.files = inputs, [f.months().get(month) for f in folders(store)]
            ledger[month] = entry
            _MONTHS.write(store, ledger)
        keep_sums(store)
    if run.faults:
        raise run.faults[0]
    return changed


@dataclass
class _Run:
    store: Store
    census: Census
    now: datetime
    faults: list[FlarepipeError] = field(default_factory=list)

    def update(
        self, month: str, stored: pl.DataFrame, entry: _Month
    ) -> tuple[pl.DataFrame, pl.DataFrame, _Month]:
        """All of the month's rows, the newly scored ones alone, and what to note about them."""
        if month not in self.census.months:  # its forecasts were moved away; the outcomes stay
            return stored, stored.clear(), _Month()
        names = issue_times(self.census.listed.get(month, ())) or issued_files(
            self.store, *times.month_bounds(month)
        )
        stored = stored.with_columns(file=FILE_NAME)
        done = set(stored["file"].unique() if entry.inputs else ()) - entry.waiting.keys()
        waiting = {n: end for n, end in entry.waiting.items() if n in names and end > self.now}
        read = {}
        for name in [name for name in names if name not in done and name not in waiting]:
            if (forecast := self._read(name)) is None:
                waiting[name] = self.now
                continue
            read[name] = forecast
            if ends := [end for end in forecast["valid_end"].unique() if end > self.now]:
                waiting[name] = min(ends)

        issued = pl.concat([FORECAST.to_frame(), *read.values()])
        fresh = add_baselines(self.store, issued.filter(pl.col("valid_end") <= self.now))
        kept = stored.filter(pl.col("file").is_in(list(names.keys() - read.keys()))).drop("file")
        rows, scored, days = update_outcomes(self.store, month, kept, fresh, entry.days)
        asked = add_swpc(self.store, rows.filter(~IS_AUTOMATIC)).select(rows.columns)
        rows = pl.concat([asked, rows.filter(IS_AUTOMATIC)])
        return rows, scored, _Month(waiting=waiting, days=days)

    def _read(self, name: str) -> pl.DataFrame | None:
        try:
            return self.store.forecasts.read_frame(name)
        except DamagedFileError as error:
            self.faults.append(error)
            return None


def _month_inputs(store: Store, census: Census, verified: set[str]) -> dict[str, str]:
    """For each month with forecasts or outcomes, a digest of all that its files depend on."""
    issued = census.months
    sources: list[Mapping[str, object]] = [
        {m: [e.get("file"), e["coverage"], e["doubts"]] for m, e in merged_months(store).items()},
        store.xrays.months(),
        stored_months(store, "nrt"),
        store.swpc_forecasts.months(),
        store.swpc_regions.months(),
    ]
    inputs = {}
    for month in sorted({*issued, *verified}):
        start, end = times.month_bounds(month)
        # Periods reach into the months on either side, and a live patch's number can come late.
        nearby = map(times.month_name, (start - datetime.resolution, start, end))
        inputs[month] = digest(issued.get(month), [s.get(m) for m in nearby for s in sources])
    return inputs


def _count_news(scored: pl.DataFrame, stored: pl.DataFrame) -> int:
    """The rows with an outcome that the stored ones lack."""
    known = scored.filter(pl.any_horizontal(pl.col(OBSERVED).is_not_null()))
    stored = stored.filter(pl.col("issue_time").is_in(known["issue_time"].unique().implode()))
    keys = ["issue_time", "model_id", "horizon_hours", "scope", "harpnum", "noaa_ars", *OBSERVED]
    return known.join(stored, on=keys, how="anti", nulls_equal=True).height
