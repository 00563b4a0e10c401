"""Whether the flare catalogue covers the recent past."""

from datetime import timedelta

from flarepipe import times
from flarepipe.flares.catalogue import load_catalogue, untrusted_months
from flarepipe.health.report import OVERDUE_AFTER, Health, Labels
from flarepipe.model.history import HISTORY_DAYS
from flarepipe.settings import Settings
from flarepipe.store import Store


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


CHECKS = (_labels,)
