"""Filling in the templates. Every value that goes into HTML is escaped."""

import base64
import hashlib
import math
import textwrap
from datetime import timedelta
from importlib.resources import files
from typing import Any

import jinja2

from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
from flarepipe.flares.classes import LETTER_FLUX, class_name
from flarepipe.forecast.explanation import FLARE_DAYS, MIN_CORRELATION
from flarepipe.forecast.table import percent, reasons
from flarepipe.inputs.delays import GAP, STALE_AFTER
from flarepipe.inputs.status import Status
from flarepipe.parameters import GROUPS, KEY_PARAMETERS
from flarepipe.site import charts, sentences, trust, wording
from flarepipe.site.desk import PAST_DAYS, Desk
from flarepipe.verification import record

_BULLETIN_WIDTH = 72
_ASCII = str.maketrans({"−": "-", "’": "'"})

_SCRIPT = (files("flarepipe.site") / "templates" / "page.js").read_text("utf-8")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("flarepipe.site"),
    autoescape=jinja2.select_autoescape(disabled_extensions=["txt"], default=True),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    percent=percent,
    utc=wording.utc,
    day=wording.day,
    day_and_time=wording.day_and_time,
    duration=wording.short_duration,
    reasons=reasons,
    factor=wording.factor,
    score=wording.score,
    quantity=wording.quantity,
    goes_class=class_name,
    risk=charts.risk_level,
    # One line of printable characters, so that outside text cannot add lines to a bulletin.
    paragraph=lambda text: textwrap.fill(
        " ".join("".join(c if c.isprintable() else " " for c in text).split()), _BULLETIN_WIDTH
    ),
)
_TEMPLATES.tests.update(minor=charts.is_minor)
_TEMPLATES.globals.update(
    charts=charts,
    sentences=sentences,
    wording=wording,
    scoring=record,
    math=math,
    timedelta=timedelta,
    Status=Status,
    GROUPS=GROUPS,
    KEY_PARAMETERS=KEY_PARAMETERS,
    MIN_CORRELATION=MIN_CORRELATION,
    FLARE_DAYS=FLARE_DAYS,
    LETTER_FLUX=LETTER_FLUX,
    GAP=GAP,
    STALE_AFTER=STALE_AFTER,
    PAST_DAYS=PAST_DAYS,
    TRACK_RECORD_DAYS=trust.TRACK_RECORD_DAYS,
    RECENT_DAYS=trust.RECENT_DAYS,
    SYNTHETIC_NOTICE=SYNTHETIC_NOTICE,
    script=_SCRIPT,
    script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def render_page(desk: Desk) -> bytes:
    """With its links to other days left empty, for the archive to fill in."""
    issue = desk.issue
    return render("page.html", desk=desk, issue=issue, synthetic=issue["synthetic"]).encode()


def render_bulletin(desk: Desk) -> bytes:
    """In ASCII, which survives any mail program, and a web server that names no encoding."""
    text = render("bulletin.txt", desk=desk, issue=desk.issue)
    return f"{text.translate(_ASCII).rstrip()}\n".encode("ascii", "replace")
