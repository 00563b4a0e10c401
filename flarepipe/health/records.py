"""Whether the services answer, and whether the magnetic records are fresh and sound."""

from collections import defaultdict
from datetime import timedelta

from flarepipe.dataset.spec import DatasetSpec
from flarepipe.dataset.windows import BEYOND_LIMB, good_records, record_columns
from flarepipe.health.report import OVERDUE_AFTER, Health, ServiceState
from flarepipe.inputs.gather import Inputs, gather
from flarepipe.inputs.status import Status
from flarepipe.model.registry import card_in_service
from flarepipe.parameters import SERIES
from flarepipe.settings import Settings
from flarepipe.sharp.records import NUMBERED, newest_time, read_records
from flarepipe.sharp.screen import rejected_names
from flarepipe.sources.outcomes import OUTCOMES
from flarepipe.store import Store

#: The definitive series is fetched weekly, so this is three refreshes missed.
DEFINITIVE_OVERDUE_AFTER = timedelta(days=22)
DRIFT_PERIOD = timedelta(days=7)
#: Shares of live values outside the training range: worth a look, and a sign of changed units.
DRIFT_WARNING, DRIFT_PROBLEM = 0.1, 0.9
_LIVE_SERVICE, _DEFINITIVE_SERVICE = "JSOC nrt", "JSOC definitive"


def _services(health: Health, store: Store, settings: Settings) -> None:
    for name, service in sorted(OUTCOMES.read(store).items()):
        error = service.message if service.failing else None
        health.services[name] = ServiceState(
            last_success=health.age(service.last_success), error=error
        )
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
        inputs = gather(store, spec, [answered])
        _rejections(health, inputs)
        fallback = inputs.issues["fallback"].item()
        if fallback in (None, Status.NO_REGIONS):
            health.live_feed = "no_regions" if fallback else "ok"
        else:
            health.live_feed = "stale"
            health.problems.append(f"JSOC answers, but has no usable recent records ({fallback}).")


def _rejections(health: Health, inputs: Inputs) -> None:
    """Name what the screen rejected. It is a problem where the full disk may have moved."""
    findings = health.problems if inputs.issues["doubtful"].item() else health.warnings
    patches = inputs.regions.filter(~BEYOND_LIMB)
    harps = defaultdict(list)
    for harpnum, bits, frozen in patches.select("harpnum", "rejected", "frozen").rows():
        causes = [f"implausible values of {name}" for name in rejected_names(bits or 0)]
        for cause in causes + ["frozen records, which repeat themselves,"] * bool(frozen):
            harps[cause].append(str(harpnum))
    findings += [f"JSOC sent {cause} for HARP {', '.join(n)}." for cause, n in harps.items()]


def _drift(health: Health, store: Store, settings: Settings) -> None:
    card = card_in_service(store, settings.flux_scale)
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


CHECKS = (
    _services,
    _ages,
    _live_feed,
    _drift,
)
