"""Whether the flare catalogue covers the recent past."""

from datetime import timedelta

import polars as pl

from flarepipe import times
from flarepipe.errors import DamagedFileError
from flarepipe.flares import days
from flarepipe.flares.catalogue import load_catalogue, untrusted_months
from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.flares.refresh import catalogue_ledger
from flarepipe.health.report import OVERDUE_AFTER, Health, Labels
from flarepipe.inputs.history import HISTORY_DAYS
from flarepipe.settings import Settings
from flarepipe.store import Store

_GAPS_NAMED_FOR = timedelta(days=30)
# A gap that ended less long ago may be going on: the X-ray flux and the lists lag a little.
_GAP_OPEN_FOR = timedelta(hours=3)


def _files(health: Health, store: Store, settings: Settings) -> None:
    """A source file is read only if it has changed since it was merged."""
    ledger = catalogue_ledger(store).read()
    for month, stamp in days.folder(store).months(".json").items():
        try:
            if ledger.get(month, {}).get("source") != stamp:
                days.read_month(store, month)
        except DamagedFileError as error:
            health.problems.append(str(error))
    for month in list(store.xrays.months())[-2:]:
        try:
            store.xrays.read_table(f"{month}.parquet")
        except DamagedFileError as error:
            health.warnings.append(str(error))


def _name_gaps(health: Health, gaps: pl.DataFrame) -> None:
    now = health.checked_at
    gaps = gaps.filter(pl.col("known_at") <= now, pl.col("end") > now - _GAPS_NAMED_FOR)
    large = (pl.col("flux") >= LETTER_FLUX["M"]) & (pl.col("known_at") > now - OVERDUE_AFTER)
    causes = gaps.group_by("cause", maintain_order=True).agg(
        pl.min("start"), pl.max("end"), urgent=(large | (pl.col("end") > now - _GAP_OPEN_FOR)).any()
    )
    for cause, start, end, urgent in causes.rows():
        (health.problems if urgent else health.warnings).append(
            f"Flares are unknown at times from {start:%F %H:%M} to {end:%F %H:%M} UTC: {cause}."
        )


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
    _name_gaps(health, catalogue.gaps)
    if covered_until is None or now - covered_until > 2 * OVERDUE_AFTER:
        health.problems.append("No flare source covers the last two days.")


CHECKS = (_files, _labels)
