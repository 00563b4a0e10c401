"""All that the page and the bulletin say about one forecast, read from the store."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property

import polars as pl

from flarepipe import times
from flarepipe.errors import InputError, StoreError
from flarepipe.flares.classes import LETTER_FLUX, SCALE_CHANGE
from flarepipe.forecast.archive import issued_files, read_explanation, read_issues
from flarepipe.forecast.explanation import Explanation
from flarepipe.forecast.schema import is_daily
from flarepipe.inputs.delays import GAP, STALE_AFTER
from flarepipe.inputs.status import Status
from flarepipe.model.card import Card
from flarepipe.model.registry import read_card
from flarepipe.parameters import SERIES
from flarepipe.periods import headline_disk
from flarepipe.settings import Settings
from flarepipe.sharp.records import newest_time
from flarepipe.site.activity import SHOWN, read_activity, read_flares
from flarepipe.site.official import OfficialDay, official_days, official_regions
from flarepipe.site.regions import Row, rank_regions
from flarepipe.site.trust import Trust, read_trust
from flarepipe.sources.outcomes import OUTCOMES, ServiceHealth
from flarepipe.store import Store
from flarepipe.verification.record import once_per_issue

PAST_DAYS = 7


class Desk:
    """Only the ``newest`` forecast, while it is valid, is shown with what came after its issue."""

    def __init__(
        self, store: Store, settings: Settings, forecast: pl.DataFrame, *, newest: bool
    ) -> None:
        self._store = store
        self.now = times.now()
        self.alert_levels = {"m": settings.alert_p_m, "x": settings.alert_p_x}
        #: The full disk's rows, and that of the day ahead.
        self.disk = forecast.filter(scope="full_disk").sort("horizon_hours").to_dicts()
        self.issue = issue = headline_disk(forecast)
        self.time: datetime = issue["issue_time"]
        self.daily = is_daily(self.time)
        self.spotless = Status.NO_REGIONS in issue["status"]
        #: Whether our classes mean other fluxes than those that SWPC reported then.
        self.rescaled = issue["flux_scale"] == "modern" and self.time < SCALE_CHANGE

        self.explanation = read_explanation(store, forecast) or Explanation(regions=[])
        self._earlier = _earlier_issues(store, issue)
        listed = official_regions(store, self.time)
        week = self.time - timedelta(days=PAST_DAYS), self.time - GAP
        flares = read_flares(store, issue["flux_scale"], *week, LETTER_FLUX["B"])
        self.regions = rank_regions(forecast, self._earlier, listed, self.explanation, flares)
        self.official = official_days(store, self.time)
        current = newest and self.time <= self.now < issue["valid_end"]
        self.activity = read_activity(
            store, issue["flux_scale"], self.now if current else self.time
        )

    @cached_property
    def history(self) -> list[Row]:
        """The full disk's day ahead at each earlier issue, and at this one."""
        rows = self._earlier.filter(scope="full_disk", horizon_hours=self.issue["horizon_hours"])
        return [*rows.sort("issue_time").to_dicts(), self.issue]

    @cached_property
    def previous(self) -> dict[int, Row]:
        """By ``horizon_hours``, the full disk in the issue that this one is compared with."""
        change = self.explanation.change
        rows = self._earlier.filter(
            scope="full_disk", issue_time=change.since if change else pl.max("issue_time")
        )
        return {row["horizon_hours"]: row for row in rows.to_dicts()}

    def official_for(self, row: Row) -> OfficialDay | None:
        return next((day for day in self.official if day.covers(row)), None)

    @property
    def other_official(self) -> list[OfficialDay]:
        """SWPC's days that are no period of ours."""
        return [day for day in self.official if not any(map(day.covers, self.disk))]

    @cached_property
    def card(self) -> Card | None:
        try:
            return read_card(self._store, self.issue["model_id"])
        except InputError:  # the model's folder was deleted
            return None

    def had_input(self, prefix: str) -> bool:
        """Whether the model read a whole-Sun feature whose name begins so, and it was known."""
        features = self.explanation.sun_features.items()
        return any(name.startswith(prefix) and value is not None for name, value in features)

    def counts_flare(self, peak: datetime | None) -> bool:
        """Whether a flare peaked early enough to be an input of the full disk's forecast."""
        delay = timedelta(minutes=self.card.delays.flare_minutes) if self.card else GAP
        return peak is not None and peak + delay <= self.time

    @cached_property
    def last_record(self) -> datetime | None:
        """The newest magnetic record at the issue time, even if it was too old to use."""
        if self.issue["data_end"]:
            return self.issue["data_end"]
        found = self._earlier["data_end"].drop_nulls().to_list()
        for series in SERIES:
            with suppress(StoreError):  # `flarepipe status` names the damaged file
                found.append(newest_time(self._store, series, self.time))
        # A later record came after the issue, which would otherwise have used it.
        return max((t for t in found if t and t < self.time - STALE_AFTER), default=None)

    @cached_property
    def failures(self) -> dict[str, ServiceHealth]:
        """The services that are failing, unless that is news from another time."""
        start, end = self.time - GAP, self.issue["valid_end"]
        return {
            service: health
            for service, health in OUTCOMES.read(self._store).items()
            if health.failing and health.last_failure and start <= health.last_failure < end
        }

    @cached_property
    def trust(self) -> list[Trust]:
        return read_trust(self._store, self.issue, self.alert_levels)


def _earlier_issues(store: Store, issue: Row) -> pl.DataFrame:
    """Comparable forecasts of the last week: each day's first, the last day's, and the last.

    A live forecast is compared with live ones only.
    """
    time = issue["issue_time"]
    files = issued_files(store, time - timedelta(days=PAST_DAYS), time)
    issued = sorted(set(files.values()))
    first_of_day = {other.date(): other for other in reversed(issued)}
    wanted = {*first_of_day.values(), *issued[-1:], *(t for t in issued if t >= time - SHOWN)}
    rows = read_issues(store, [name for name, other in files.items() if other in wanted])
    rows = rows.filter(flux_scale=issue["flux_scale"], synthetic=issue["synthetic"])
    return once_per_issue(rows.filter(mode="live") if issue["mode"] == "live" else rows)
