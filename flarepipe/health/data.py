"""Whether the clock is right, the services answer, and what they sent is fresh and sound."""

from collections import defaultdict
from datetime import timedelta

import polars as pl

from flarepipe import times
from flarepipe.clock.evidence import CLOCK_LOG, future_stamps
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.dataset.windows import BEYOND_LIMB, good_records, record_columns
from flarepipe.errors import DamagedFileError, noting_failure
from flarepipe.flares import days
from flarepipe.flares.catalogue import load_catalogue, untrusted_months
from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.flares.refresh import catalogue_ledger
from flarepipe.health.report import OVERDUE_AFTER, Health, Labels, ServiceState
from flarepipe.inputs.gather import Inputs, gather
from flarepipe.inputs.history import HISTORY_DAYS
from flarepipe.inputs.status import Status
from flarepipe.model.registry import card_in_service
from flarepipe.parameters import SERIES
from flarepipe.settings import Settings
from flarepipe.sharp.records import NUMBERED, newest_time, read_records
from flarepipe.sharp.screen import rejected_names
from flarepipe.sources.clock import TOLERANCE, confirm_clock
from flarepipe.sources.outcomes import OUTCOMES
from flarepipe.store import Store
from flarepipe.swpc import screen
from flarepipe.swpc.bulletins import read_unscreened
from flarepipe.swpc.fetch import NEEDED_FOR

#: The definitive series is fetched weekly, so this is three refreshes missed.
DEFINITIVE_OVERDUE_AFTER = timedelta(days=22)
DRIFT_PERIOD = timedelta(days=7)
#: Shares of live values outside the training range: worth a look, and a sign of changed units.
DRIFT_WARNING, DRIFT_PROBLEM = 0.1, 0.9
_LIVE_SERVICE, _DEFINITIVE_SERVICE = "JSOC nrt", "JSOC definitive"

_GAPS_NAMED_FOR = timedelta(days=30)
# A gap that ended less long ago may be going on: the X-ray flux and the lists lag a little.
_GAP_OPEN_FOR = timedelta(hours=3)

#: A bulletin is two hours old at the daily run, which comes once a day.
_LATE_AFTER = OVERDUE_AFTER + timedelta(hours=2)
_REJECTIONS_NAMED_FOR = timedelta(days=7)
_WATCHED = {"bulletin": "p_m_day1", "radio flux": "radio_flux"}


def _clock(health: Health, store: Store, settings: Settings) -> None:
    """A refused run writes nothing, so the services are asked unless a run just has."""
    log = CLOCK_LOG.read(store)
    just_asked = (
        log.confirmed_at and timedelta() <= health.checked_at - log.confirmed_at < TOLERANCE
    )
    confirmed = just_asked or confirm_clock(settings)
    if found := future_stamps(store):
        dated = ", ".join(f"{what} ({time:%F %H:%M} UTC)" for what, time in found.items())
        cause = "A run had its clock ahead" if confirmed else "The clock is behind, or was ahead"
        health.problems.append(
            f"{cause}: the store holds {dated} from the future. "
            "`flarepipe run` repairs it once a service confirms the clock."
        )
    elif log.repair_from:
        health.problems.append("The repair after a wrong clock is unfinished. Run `flarepipe run`.")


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


def _flare_files(health: Health, store: Store, settings: Settings) -> None:
    """A source file is read only if it has changed since it was merged."""
    ledger = catalogue_ledger(store).read()
    for month, stamp in days.folder(store).months(".json").items():
        if ledger.get(month, {}).get("source") != stamp:
            with noting_failure(health.problems, DamagedFileError):
                days.read_month(store, month)
    for month in list(store.xrays.months())[-2:]:
        with noting_failure(health.warnings, DamagedFileError):
            store.xrays.read_table(f"{month}.parquet")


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


CHECKS = (_clock, _services, _ages, _live_feed, _drift, _flare_files, _labels, _bulletins)
