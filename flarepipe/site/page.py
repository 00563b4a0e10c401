"""The page: everything that it shows, handed to the templates."""

import base64
import hashlib
import math
from datetime import datetime, timedelta
from importlib.resources import files

import jinja2
import polars as pl

from flarepipe import times
from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
from flarepipe.errors import InputError
from flarepipe.flares.classes import LETTER_FLUX, SCALE_CHANGE
from flarepipe.forecast.archive import read_explanation
from flarepipe.forecast.explanation import MIN_CORRELATION, Explanation
from flarepipe.forecast.table import percent, position, reasons
from flarepipe.inputs.delays import GAP, STALE_AFTER
from flarepipe.inputs.status import Status
from flarepipe.model.card import Card
from flarepipe.model.registry import read_card
from flarepipe.parameters import KEY_PARAMETERS
from flarepipe.periods import headline_rows
from flarepipe.settings import Settings
from flarepipe.site import charts, wording
from flarepipe.site.regions import PAST_DAYS, earlier_issues, rank_regions
from flarepipe.sources.outcomes import ServiceHealth, read_health
from flarepipe.store import Store
from flarepipe.verification import record

LEADING_REGIONS = 3
TRACK_RECORD_DAYS = 365
TIMELINE_DAYS = 60

_SCRIPT = (files("flarepipe.site") / "templates" / "expiry.js").read_text("utf-8")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("flarepipe.site"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    percent=percent,
    utc=wording.utc,
    day_and_time=wording.day_and_time,
    duration=wording.duration,
    reasons=reasons,
    factor=wording.factor,
    score=wording.score,
    goes_class=wording.goes_class,
    risk=charts.risk_level,
)
_TEMPLATES.globals.update(
    KEY_PARAMETERS=KEY_PARAMETERS,
    MIN_CORRELATION=MIN_CORRELATION,
    charts=charts,
    wording=wording,
    scoring=record,
    math=math,
    position=position,
    timedelta=timedelta,
    Status=Status,
    LETTER_FLUX=LETTER_FLUX,
    GAP=GAP,
    STALE_AFTER=STALE_AFTER,
    PAST_DAYS=PAST_DAYS,
    TRACK_RECORD_DAYS=TRACK_RECORD_DAYS,
    TIMELINE_DAYS=TIMELINE_DAYS,
    SYNTHETIC_NOTICE=SYNTHETIC_NOTICE,
    script=_SCRIPT,
    script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
)


def render_page(store: Store, settings: Settings, forecast: pl.DataFrame) -> str:
    disk = forecast.filter(scope="full_disk").sort("horizon_hours").to_dicts()
    issue = headline_rows(forecast).row(0, named=True)
    time = issue["issue_time"]
    earlier = earlier_issues(store, forecast)
    previous = earlier.filter(pl.col("issue_time") == pl.max("issue_time"), scope="full_disk")
    regions = rank_regions(store, forecast, earlier)
    leading = [region for region in regions if region.row["p_m"] is not None][:LEADING_REGIONS]
    card = _card(store, issue["model_id"])
    explanation = read_explanation(store, forecast) or Explanation(regions=[])
    explained = [explanation.of(r.row["harpnum"], r.row["noaa_ars"]) for r in leading]
    records = {
        found.kind: found
        for found in record.track_records(store, time - timedelta(days=TRACK_RECORD_DAYS), time)
        if (found.flux_scale, found.synthetic) == (issue["flux_scale"], issue["synthetic"])
    }
    since = time - timedelta(days=TIMELINE_DAYS)
    return _TEMPLATES.get_template("page.html").render(
        now=times.now(),
        issue=issue,
        disk=disk,
        previous={row["horizon_hours"]: row for row in previous.to_dicts()},
        alert_levels={"m": settings.alert_p_m, "x": settings.alert_p_x},
        regions=regions,
        listed=[region for region in regions if not charts.is_minor(region)],
        minor=[region for region in regions if charts.is_minor(region)],
        leading=list(zip(leading, explained, strict=True)),
        records=records,
        outcomes={k: record.recent_outcomes(store, r, since, time) for k, r in records.items()},
        failures=_failures(store, time, issue["valid_end"]),
        card=card,
        rescaled=issue["flux_scale"] == "modern" and time < SCALE_CHANGE,
    )


def _card(store: Store, model_id: str) -> Card | None:
    try:
        return read_card(store, model_id)
    except InputError:  # the model's folder was deleted
        return None


def _failures(store: Store, start: datetime, end: datetime) -> dict[str, ServiceHealth]:
    """The services that are failing, unless that is news from another time than the forecast's."""
    return {
        service: health
        for service, health in read_health(store).items()
        if health.failing and health.last_failure and start - GAP <= health.last_failure < end
    }
