"""Whether the system can be trusted right now.

It reads only recent months of the store, and asks the services for nothing but the time.
"""

from flarepipe import times
from flarepipe.errors import FlarepipeError
from flarepipe.health import bulletins, clock, files, flares, records
from flarepipe.health.report import Health
from flarepipe.settings import Settings
from flarepipe.store import Store


def check_health(store: Store, settings: Settings, *, thorough: bool = False) -> Health:
    health = Health(
        store=store.home, synthetic=store.synthetic, checked_at=times.now(), thorough=thorough
    )
    for check in *clock.CHECKS, *records.CHECKS, *flares.CHECKS, *bulletins.CHECKS, *files.CHECKS:
        try:
            check(health, store, settings)
        except FlarepipeError as error:  # a damaged file spoils one part of the report
            if str(error) not in health.problems:
                health.problems.append(str(error))
    return health
