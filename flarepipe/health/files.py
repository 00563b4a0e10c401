"""Whether the model, the forecasts and the site are there and whole."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from flarepipe.alerts import forecast_problems
from flarepipe.errors import DamagedFileError
from flarepipe.forecast.archive import PUBLISHED, issued_files, latest_forecast
from flarepipe.forecast.census import take_census
from flarepipe.health import contents
from flarepipe.health.report import OVERDUE_AFTER, Forecast, Health, Model
from flarepipe.model.registry import card_in_service, check_weights
from flarepipe.settings import Settings
from flarepipe.shadows import roster
from flarepipe.store import Store
from flarepipe.swpc.regions import read_swpc_regions

#: A week has 170 hourly issues, and each is a request to S3.
_READERS = 8
_SITE_FILES = {"index.html", "latest.parquet", "latest.json", "scoreboard.json"}


def _swpc_regions(health: Health, store: Store, settings: Settings) -> None:
    """Each fetch adds to the files of the 30 days that SWPC serves."""
    now = health.checked_at
    read_swpc_regions(store, now - timedelta(days=31), now, faults=health.problems)


def _model(health: Health, store: Store, settings: Settings) -> None:
    card = card_in_service(store, settings.flux_scale)
    health.model = Model(id=card.id, trained_until=card.train_end, flux_scale=card.spec.flux_scale)
    check_weights(store, card)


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
    published = PUBLISHED.read(store)
    if lacking := ", ".join(sorted(_SITE_FILES - {*store.site.names(after="a")})):
        health.problems.append(
            f"{store.site.location()} lacks files ({lacking}). Run `flarepipe publish`."
        )
    elif published and health.checked_at - published > OVERDUE_AFTER:
        health.problems.append("The page shows an expired forecast. Run `flarepipe publish`.")


def _earlier_forecasts(health: Health, store: Store, settings: Settings) -> None:
    for name in take_census(store, complete=health.thorough).strays:
        health.warnings.append(f"{store.forecasts.location(name)} is no issued forecast. Move it.")
    # The page shows a week of them, and cannot be written while one is damaged.
    since = None if health.thorough else health.checked_at - timedelta(days=7) - OVERDUE_AFTER

    def fault(name: str) -> str | None:
        try:
            store.forecasts.read_table(name)
        except DamagedFileError as error:
            return str(error)
        return None

    with ThreadPoolExecutor(_READERS) as pool:
        faults = filter(None, pool.map(fault, issued_files(store, since)))
        health.problems += [text for text in faults if text not in health.problems]


def _shadows(health: Health, store: Store, settings: Settings) -> None:
    """Only warnings, since no shadow bears on the real forecast."""
    try:
        health.warnings += roster.failures(store)
    except DamagedFileError as error:
        health.warnings.append(str(error))


CHECKS = (
    _swpc_regions,
    _model,
    _last_forecast,
    _earlier_forecasts,
    _shadows,
    *contents.CHECKS,
)
