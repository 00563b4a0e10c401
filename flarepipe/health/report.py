"""The report that `flarepipe status` prints."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, computed_field

from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
from flarepipe.times import HOUR

#: A day and two hours, so that a system run once a day is healthy between its runs.
OVERDUE_AFTER = timedelta(hours=26)

Feed = Literal["ok", "no_regions", "stale", "unreachable", "not_fetched"]


class Age(BaseModel):
    newest: datetime | None
    age_hours: float | None

    def __str__(self) -> str:
        return f"{self.newest:%F %H:%M} UTC, {self.age_hours:,.1f} h ago" if self.newest else "none"


class ServiceState(BaseModel):
    last_success: Age
    #: Why the latest attempt failed; None if it succeeded.
    error: str | None


class Labels(BaseModel):
    days: int
    covered_share: float
    #: Month → why flares of that month, however old, cannot be taken as complete and attributed.
    doubtful_months: dict[str, str]


class Model(BaseModel):
    id: str
    trained_until: datetime
    flux_scale: str


class Forecast(BaseModel):
    issued: Age
    mode: str
    status: str
    model_id: str


class Health(BaseModel):
    store: str
    synthetic: bool
    checked_at: datetime
    #: Whether every file was examined, which takes longer as the store grows.
    thorough: bool = False
    problems: list[str] = []
    warnings: list[str] = []
    live_feed: Feed | None = None
    data: dict[str, Age] = {}
    services: dict[str, ServiceState] = {}
    labels: Labels | None = None
    model: Model | None = None
    last_forecast: Forecast | None = None
    #: Parameter → share of the last week's values outside the model's training range.
    drift: dict[str, float] = {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def healthy(self) -> bool:
        return not self.problems

    def age(self, newest: datetime | None) -> Age:
        hours = None if newest is None else (self.checked_at - newest) / HOUR
        return Age(newest=newest, age_hours=hours and round(hours, 2))

    def text(self) -> str:
        rows: dict[str, object] = {"Store": self.store, "Live feed": self.live_feed}
        rows |= {f"Newest {name}": age for name, age in self.data.items()}
        for name, service in self.services.items():
            state = "FAILING; last answered" if service.error else "answered"
            rows[name] = f"{state}: {service.last_success}"
        if labels := self.labels:
            rows["Labels"] = f"cover {labels.covered_share:.0%} of the last {labels.days} days"
            if months := list(labels.doubtful_months):
                why = "too few flares have a region; --json gives each"
                rows["Months without labels"] = f"{len(months)}, {months[0]} to {months[-1]}: {why}"
        if model := self.model:
            facts = f"trained until {model.trained_until:%F}, {model.flux_scale} flux scale"
            rows["Model"] = f"{model.id}, {facts}"
        if last := self.last_forecast:
            rows["Last forecast"] = f"{last.issued} ({last.mode}, {last.status})"
        if self.drift:
            name = max(self.drift, key=self.drift.__getitem__)
            rows["Drift"] = f"at most {self.drift[name]:.1%} out of range ({name})"
        lines = [SYNTHETIC_NOTICE] * self.synthetic + ["Healthy" if self.healthy else "UNHEALTHY"]
        lines += [f"  Problem: {text}" for text in self.problems]
        lines += [f"  Warning: {text}" for text in self.warnings]
        return "\n".join(
            [*lines, "", *(f"{name:<24}{value}" for name, value in rows.items() if value)]
        )
