"""Whether the system can be trusted right now. It reads only the store, and only recent months."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, computed_field

from flarepipe import times
from flarepipe.alerts import forecast_problems
from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.dataset.windows import BEYOND_LIMB, good_records, record_columns
from flarepipe.errors import FlarepipeError
from flarepipe.flares.catalogue import load_catalogue, untrusted_months
from flarepipe.flares.health import read_health
from flarepipe.flares.regions import read_swpc_regions
from flarepipe.forecast.archive import issued_files, latest_forecast, read_forecasts, stray_files
from flarepipe.forecast.inputs import gather
from flarepipe.forecast.schema import Status
from flarepipe.model.history import HISTORY_DAYS
from flarepipe.model.registry import card_in_service, check_weights
from flarepipe.parameters import SERIES
from flarepipe.settings import Settings
from flarepipe.sharp.records import NUMBERED, newest_time, read_records
from flarepipe.store import Store

#: A day and two hours, so that a system run once a day is healthy between its runs.
OVERDUE_AFTER = timedelta(hours=26)
#: The definitive series is fetched weekly, so this is three refreshes missed.
DEFINITIVE_OVERDUE_AFTER = timedelta(days=22)
DRIFT_PERIOD = timedelta(days=7)
#: Shares of live values outside the training range: worth a look, and a sign of changed units.
DRIFT_WARNING, DRIFT_PROBLEM = 0.1, 0.9
_LIVE_SERVICE, _DEFINITIVE_SERVICE = "JSOC nrt", "JSOC definitive"

Feed = Literal["ok", "no_regions", "stale", "unreachable", "not_fetched"]


class Age(BaseModel):
    newest: datetime | None
    age_hours: float | None

    def __str__(self) -> str:
        return f"{self.newest:%F %H:%M} UTC, {self.age_hours:,.1f} h ago" if self.newest else "none"


class Service(BaseModel):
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
    problems: list[str] = []
    warnings: list[str] = []
    live_feed: Feed | None = None
    data: dict[str, Age] = {}
    services: dict[str, Service] = {}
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
        hours = None if newest is None else (self.checked_at - newest) / timedelta(hours=1)
        return Age(newest=newest, age_hours=hours and round(hours, 2))

    def text(self) -> str:
        rows: list[tuple[str, object]] = [("Store", self.store), ("Live feed", self.live_feed)]
        rows += [(f"Newest {name}", age) for name, age in self.data.items()]
        for name, service in self.services.items():
            state = "FAILING; last answered" if service.error else "answered"
            rows.append((name, f"{state}: {service.last_success}"))
        if labels := self.labels:
            rows.append(
                ("Labels", f"cover {labels.covered_share:.0%} of the last {labels.days} days")
            )
            if months := list(labels.doubtful_months):
                why = "too few flares have a region; --json gives each"
                rows.append(
                    ("Months without labels", f"{len(months)}, {months[0]} to {months[-1]}: {why}")
                )
        if model := self.model:
            facts = f"trained until {model.trained_until:%F}, {model.flux_scale} flux scale"
            rows.append(("Model", f"{model.id}, {facts}"))
        if last := self.last_forecast:
            rows.append(("Last forecast", f"{last.issued} ({last.mode}, {last.status})"))
        if self.drift:
            name = max(self.drift, key=self.drift.__getitem__)
            rows.append(("Drift", f"at most {self.drift[name]:.1%} out of range ({name})"))
        lines = [SYNTHETIC_NOTICE] * self.synthetic + ["Healthy" if self.healthy else "UNHEALTHY"]
        lines += [f"  Problem: {text}" for text in self.problems]
        lines += [f"  Warning: {text}" for text in self.warnings]
        return "\n".join([*lines, "", *(f"{name:<24}{value}" for name, value in rows if value)])


def check_health(store: Store, settings: Settings) -> Health:
    health = Health(store=store.home, synthetic=store.synthetic, checked_at=times.now())
    data = _services, _ages, _live_feed, _swpc_regions, _labels
    for check in *data, _model, _last_forecast, _earlier_forecasts:
        try:
            check(health, store, settings)
        except FlarepipeError as error:  # a damaged file spoils one part of the report
            if str(error) not in health.problems:
                health.problems.append(str(error))
    return health


def _services(health: Health, store: Store, settings: Settings) -> None:
    for name, service in sorted(read_health(store).items()):
        error = service.message if service.failing else None
        health.services[name] = Service(last_success=health.age(service.last_success), error=error)
        if error and name != _LIVE_SERVICE:
            health.warnings.append(error)
        answered = service.last_success or health.checked_at
        if name == _DEFINITIVE_SERVICE and health.checked_at - answered > DEFINITIVE_OVERDUE_AFTER:
            health.warnings.append(
                f"Definitive records were last fetched on {answered:%F}, so retraining sees "
                "nothing new. Check the refresh flow, or run `flarepipe fetch`."
            )


def _ages(health: Health, store: Store, settings: Settings) -> None:
    for series in SERIES:
        health.data[series] = health.age(newest_time(store, series))


def _live_feed(health: Health, store: Store, settings: Settings) -> None:
    """Judged as a forecast would have judged the records when JSOC last answered."""
    jsoc = health.services.get(_LIVE_SERVICE)
    answered = jsoc.last_success.newest if jsoc else None
    if jsoc and jsoc.error:
        health.live_feed = "unreachable"
        health.problems.append(jsoc.error)
    elif answered is None or health.checked_at - answered > OVERDUE_AFTER:
        health.live_feed = "not_fetched"
        health.problems.append("No live records were fetched in the last day. Run `flarepipe run`.")
    else:
        spec = DatasetSpec.from_settings(settings)
        fallback = gather(store, spec, [answered]).issues["fallback"].item()
        if fallback in (None, Status.NO_REGIONS):
            health.live_feed = "no_regions" if fallback else "ok"
        else:
            health.live_feed = "stale"
            health.problems.append(f"JSOC answers, but has no usable recent records ({fallback}).")


def _swpc_regions(health: Health, store: Store, settings: Settings) -> None:
    """Each fetch adds to the files of the 30 days that SWPC serves."""
    now = health.checked_at
    read_swpc_regions(store, now - timedelta(days=31), now, faults=health.problems)


def _labels(health: Health, store: Store, settings: Settings) -> None:
    now, period = health.checked_at, timedelta(days=HISTORY_DAYS)
    catalogue = load_catalogue(store, settings.flux_scale, now - period, now)
    spans = catalogue.coverage.select("start", "end").rows()
    covered_until = max((end for _, end in spans), default=None)
    health.data["flares"] = health.age(covered_until)
    health.labels = Labels(
        days=HISTORY_DAYS,
        covered_share=sum((end - start for start, end in spans), timedelta()) / period,
        doubtful_months=dict(sorted(untrusted_months(store, settings.flux_scale).items())),
    )
    for month, reason in health.labels.doubtful_months.items():
        if month >= times.month_name(now - period):
            health.warnings.append(f"{month} has no labels. {reason}")
    if covered_until is None or now - covered_until > 2 * OVERDUE_AFTER:
        health.problems.append("No flare source covers the last two days.")


def _model(health: Health, store: Store, settings: Settings) -> None:
    card = card_in_service(store, settings.flux_scale)
    health.model = Model(id=card.id, trained_until=card.train_end, flux_scale=card.spec.flux_scale)
    check_weights(store, card)
    period = health.checked_at - DRIFT_PERIOD, health.checked_at
    records = read_records(store, "nrt", *period, columns=record_columns(card.spec))
    # Small unnumbered patches lie below the training range as a matter of course.
    records = good_records(records, card.spec.parameters).filter(~BEYOND_LIMB, NUMBERED)
    for name, (low, high) in card.ranges.items() if records.height else ():
        inside = records[name].is_between(low, high).fill_null(False)
        share = health.drift[name] = round(1 - int(inside.sum()) / records.height, 4)
        if share >= DRIFT_WARNING:
            findings = health.problems if share >= DRIFT_PROBLEM else health.warnings
            findings.append(f"{share:.0%} of live {name} is missing or outside the training range.")


def _last_forecast(health: Health, store: Store, settings: Settings) -> None:
    if (forecast := latest_forecast(store)) is None:
        health.problems.append("No forecast has been issued.")
        return
    row = forecast.filter(scope="full_disk").row(0, named=True)
    health.last_forecast = Forecast(issued=health.age(row["issue_time"]), **row)
    if health.checked_at - row["issue_time"] > OVERDUE_AFTER:
        health.problems.append("The last forecast has expired.")
    else:
        health.problems += forecast_problems(forecast)
        _site(health, store)


def _site(health: Health, store: Store) -> None:
    # The page is written last, so files for programs that are there are as new as it is.
    page = store.site.read("index.html", bytes)
    current = (t for t in issued_files(store).values() if health.checked_at - t <= OVERDUE_AFTER)
    if page is None or not store.site.files().keys() >= {"latest.parquet", "latest.json"}:
        health.problems.append(f"{store.site.location()} lacks files. Run `flarepipe publish`.")
    elif not any(f"{time:%F %H:%M} UTC</title>".encode() in page for time in current):
        health.problems.append("The page shows an expired forecast. Run `flarepipe publish`.")


def _earlier_forecasts(health: Health, store: Store, settings: Settings) -> None:
    for name in stray_files(store):
        health.warnings.append(f"{store.forecasts.location(name)} is no issued forecast. Move it.")
    # The page shows a week of them, and cannot be written while one is damaged.
    read_forecasts(store, health.checked_at - timedelta(days=7) - OVERDUE_AFTER)
