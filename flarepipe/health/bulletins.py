"""Whether SWPC's bulletins are fresh and sound. A forecast can do without them."""

from datetime import timedelta

import polars as pl

from flarepipe.health.report import OVERDUE_AFTER, Health
from flarepipe.settings import Settings
from flarepipe.store import Store
from flarepipe.swpc import screen
from flarepipe.swpc.bulletins import read_unscreened
from flarepipe.swpc.fetch import NEEDED_FOR

#: A bulletin is two hours old at the daily run, which comes once a day.
_LATE_AFTER = OVERDUE_AFTER + timedelta(hours=2)
_REJECTIONS_NAMED_FOR = timedelta(days=7)
_WATCHED = {"bulletin": "p_m_day1", "radio flux": "radio_flux"}


def _bulletins(health: Health, store: Store, settings: Settings) -> None:
    now = health.checked_at
    stored = read_unscreened(
        store, now - NEEDED_FOR - screen.LOOKS_BACK, now, faults=health.warnings
    )
    usable = screen.screened(stored)
    for name, column in _WATCHED.items():
        newest = max(usable.drop_nulls(column)["issued"], default=None)
        health.data[name] = health.age(newest)
        late = newest is None or now - newest > _LATE_AFTER
        # A store without any has not been run live yet, or the failed fetch has its own warning.
        if late and store.swpc_forecasts.months():
            since = f"since {newest:%F}" if newest else f"in the last {NEEDED_FOR.days} days"
            health.warnings.append(f"The store has no usable {name} from SWPC {since}.")
    rejected = screen.rejected(stored).filter(pl.col("issued") > now - _REJECTIONS_NAMED_FOR)
    for (issued,), values in rejected.group_by("issued", maintain_order=True):
        named = ", ".join(f"{name} {value:g}" for _, name, value in values.rows())
        health.warnings.append(
            f"SWPC's bulletin of {issued:%F} has impossible, wild or frozen values, "
            f"which count as missing: {named}."
        )


CHECKS = (_bulletins,)
