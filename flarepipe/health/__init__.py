"""Whether the system can be trusted right now.

It reads only recent months of the store, and asks the services for nothing but the time.
"""

from flarepipe import times
from flarepipe.errors import noting_failure
from flarepipe.health import data, files
from flarepipe.health.report import Health
from flarepipe.settings import Settings
from flarepipe.store import Store


def check_health(store: Store, settings: Settings, *, thorough: bool = False) -> Health:
    now = times.now()
    health = Health(store=store.home, synthetic=store.synthetic, checked_at=now, thorough=thorough)
    for check in *data.CHECKS, *files.CHECKS:
        with noting_failure(health.problems):  # a damaged file spoils one part of the report
            check(health, store, settings)
    return health
