"""What to ask each service for, and what its reply should look like.

A probe takes the settings and the times of the newest data that earlier probes saw. To check
another of SWPC's JSON products, add its fields and a line to ``PROBES``.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import polars as pl

from flarepipe import times
from flarepipe.check.fields import NUMBER, TIME, Field, is_common, mismatches, newest, number
from flarepipe.errors import InputError
from flarepipe.flares import automatic
from flarepipe.flares.events import Report, check_events
from flarepipe.flares.fetch import fetch_report
from flarepipe.flares.rows import NO_CLASS
from flarepipe.settings import Settings
from flarepipe.sharp.keywords import POSITIONS, UNITS, to_records
from flarepipe.sources import noaa
from flarepipe.sources.jsoc import Jsoc
from flarepipe.sources.retry import JsonRows
from flarepipe.swpc import screen
from flarepipe.swpc.fetch import fetch_current_rsga, fetch_past_rsga
from flarepipe.tables import FAULT


@dataclass(frozen=True)
class Finding:
    #: The time of the newest data in the reply; None if it has none.
    newest: datetime | None
    mismatches: list[str]


Probe = Callable[[Settings, Sequence[datetime]], Finding]

_CLASS = r"[ABCMX]\d+(\.\d*)?"
_PERCENT = r"\d\d?|100"
_REPORTED_WITHIN = timedelta(days=5)


def _sized(low: float, high: float, per: str | None = None) -> Field:
    # A patch without strong field has no means, and it may be the only one.
    return Field(NUMBER, optional=True, usual=(low, high), per=per)


_SHARP = {
    "HARPNUM": Field(r"\d+"),
    "T_REC": Field(r"\d{4}\.\d\d\.\d\d_\d\d:\d\d:\d\d_TAI"),
    "DATE": Field(TIME, optional=True),
    "QUALITY": Field(r"0x[0-9a-fA-F]{8}"),
    "NOAA_ARS": Field(r"\d{5}(,\d{5})*", optional=True),
    **dict.fromkeys(POSITIONS, _sized(0, 120)),
    "USFLUX": _sized(1e18, 3e23),
    "MEANGAM": _sized(5, 90),
    "MEANSHR": _sized(5, 90),
    "SHRGT45": _sized(0, 100),
    **dict.fromkeys(["MEANGBT", "MEANGBZ", "MEANGBH"], _sized(8, 300)),
    "MEANJZD": _sized(2e-4, 30),
    "MEANJZH": _sized(3e-6, 0.3),
    "MEANALP": _sized(1e-5, 1),
    "MEANPOT": _sized(100, 1e5),
    "R_VALUE": _sized(0.1, 7),
    "TOTUSJZ": _sized(1e-10, 3e-8, per="USFLUX"),
    "TOTUSJH": _sized(4e-21, 1e-18, per="USFLUX"),
    "ABSNJZH": _sized(1e-23, 4e-19, per="USFLUX"),
    "SAVNCPP": _sized(1e-12, 2e-8, per="USFLUX"),
    "TOTPOT": _sized(0.3, 200, per="USFLUX"),
    "AREA_ACR": _sized(2e-21, 1e-17, per="USFLUX"),
}
_HEK = {
    "frm_name": Field(".+"),
    "event_starttime": Field(TIME),
    "event_peaktime": Field(TIME, optional=True),
    "event_endtime": Field(TIME, optional=True),
    "fl_goescls": Field(_CLASS),
    "ar_noaanum": Field(r"0|\d{4,5}", optional=True),
    "hgs_x": _sized(0, 120),
    "hgs_y": _sized(0, 90),
    "noposition": Field("(?i)true|false"),
}
_EVENTS = {
    "begin_datetime": Field(TIME),
    "max_datetime": Field(TIME),
    "end_datetime": Field(TIME),
    "particulars1": Field(_CLASS),
    "observatory": Field(r"G\d\d|GO\d", optional=True),
    "region": Field(r"\d{1,4}", optional=True),
    "status_code": Field("[1-5]"),
}
_REGIONS = {
    "observed_date": Field(r"\d{4}-\d\d-\d\d"),
    "region": Field(r"\d{1,4}"),
    "latitude": Field(r"-?\d\d?"),
    "longitude": Field(r"-?\d{1,3}"),
    **{f"{c}_flare_probability": Field(_PERCENT, optional=True) for c in "cmx"},
    "spot_class": Field("(?i)[A-H][xrsahk][xoic]", optional=True),
    "mag_class": Field("[ABGD]{1,3}", optional=True),
    **{f"{c}_xray_events": Field(r"\d+", optional=True) for c in "cmx"},
}
_PROBABILITIES = {
    "date": Field(TIME),
    # The archive of bulletins has no class C.
    **{f"{c}_class_{d}_day": Field(_PERCENT, optional=c == "c") for c in "cmx" for d in "123"},
}
_RADIO_FLUX = {"time_tag": Field(TIME), "flux": Field(NUMBER, usual=(55, 450))}
_AUTOMATIC = {
    "begin_time": Field(TIME),
    "time_tag": Field(TIME),
    "max_time": Field(f"{TIME}|Unk", optional=True),
    "end_time": Field(f"{TIME}|Unk", optional=True),
    "max_class": Field(_CLASS, optional=True),
}
_LATEST = {**_AUTOMATIC, "current_class": Field(_CLASS, optional=True)}
_XRAYS = {
    "time_tag": Field(TIME),
    "energy": Field(r"0\.1-0\.8nm"),
    "flux": Field(NUMBER, usual=(1e-10, 2e-4)),
}


def _jsoc(series: str, settings: Settings, _: Sequence[datetime]) -> Finding:
    jsoc = Jsoc(settings, series, list(_SHARP)[2:])
    units = jsoc.check_series()
    found = [
        f"the unit of {name} is {units[name][:40]!a}, not {unit!a}"
        for name, unit in UNITS.items()
        if units[name] != unit
    ]
    table, latest = jsoc.newest(100), None
    with suppress(InputError):  # the format of either is reported as a mismatch
        latest = max(to_records(table["HARPNUM", "T_REC"])["time"], default=None)
    return Finding(latest, found + mismatches(table.to_dicts(), _SHARP))


def _hek(method: str, settings: Settings, _: Sequence[datetime]) -> Finding:
    from flarepipe.sources import hek

    rows = hek.search_flares(settings, method, times.now() - timedelta(days=7), times.now())
    return Finding(newest(rows, "event_starttime"), mismatches(rows, _HEK))


def _bulletin(rows: pl.DataFrame) -> Finding:
    found = [f"{name} is {value:g}" for _, name, value in screen.rejected(rows).rows()]
    found += ["it gives no radio flux"] * (not rows["radio_flux"].count())
    return Finding(rows["issued"][-1], found)


def _report(report: Report) -> Finding:
    faults = [
        fault for fault in check_events(report.flares)[FAULT] if fault not in (None, NO_CLASS)
    ]
    common = is_common(faults, report.flares)
    return Finding(report.day, [f"flares cannot be read: {faults[0][:120]!a}"] if common else [])


def _ncei(
    what: str, fetch: Callable, judge: Callable, settings: Settings, seen: Sequence[datetime]
) -> Finding:
    """A recent day's file or, since NCEI can lack days, one from the time of other data."""
    days = sorted({times.floor_day(time - _REPORTED_WITHIN) for time in (times.now(), *seen)})
    days = sorted({*days[-2:], days[0]}, reverse=True)
    for day in days:
        if (found := fetch(settings, day)) is not None:
            return judge(found)
    return Finding(None, [f"no {what} of {' or '.join(f'{day:%F}' for day in days)}"])


def _product(
    name: str,
    fields: Mapping[str, Field],
    settings: Settings,
    _: Sequence[datetime],
    *,
    only: tuple[str, str] | None = None,
    also: Callable[[JsonRows], list[str]] = lambda rows: [],
) -> Finding:
    """One of SWPC's products. The first field is its time; ``only`` picks rows by a value."""
    time = next(iter(fields))
    every = noaa.fetch_product(settings, name, time).rows
    rows = [row for row in every if not only or row.get(only[0]) == only[1]]
    found = mismatches(rows, fields) + also(rows)
    # A quiet month has no flare, but some row must be of the kind among many.
    if only and every and not rows and (len(every) > 50 or only[0] not in every[0]):
        found.append(f"no row has the {only[0]} {only[1]}")
    return Finding(newest(every, time), found)


def _east_is_positive(rows: JsonRows) -> list[str]:
    sides = [
        (match[1] == "E") == (longitude > 0)
        for row in rows
        if (match := re.fullmatch(r"[NS]\d\d([EW])\d\d", str(row.get("location"))))
        and (longitude := number(row.get("longitude")))
    ]
    wrong = [side for side in sides if not side]
    return ["longitude is not east-positive"] if is_common(wrong, sides) else []


PROBES: dict[str, Probe] = {
    "JSOC live": partial(_jsoc, "hmi.sharp_cea_720s_nrt"),
    "JSOC definitive": partial(_jsoc, "hmi.sharp_cea_720s"),
    "HEK SWPC list": partial(_hek, "SWPC"),
    "HEK SSW list": partial(_hek, "SSW Latest Events"),
    "SWPC events": partial(_product, "edited_events", _EVENTS, only=("type", "XRA")),
    "SWPC regions": partial(_product, "solar_regions", _REGIONS, also=_east_is_positive),
    "SWPC X-rays": partial(
        _product, "goes/primary/xrays-6-hour", _XRAYS, only=("energy", "0.1-0.8nm")
    ),
    "SWPC flares 7-day": partial(_product, automatic.WEEK_PRODUCT, _AUTOMATIC),
    "SWPC latest flare": partial(_product, automatic.LATEST_PRODUCT, _LATEST),
    "SWPC forecasts": partial(_product, "solar_probabilities", _PROBABILITIES),
    "SWPC radio flux": partial(
        _product, "f107_cm_flux", _RADIO_FLUX, only=("reporting_schedule", "Noon")
    ),
    "SWPC bulletin": lambda settings, _: _bulletin(fetch_current_rsga(settings)),
    "NCEI reports": partial(_ncei, "event report", fetch_report, _report),
    "NCEI bulletins": partial(_ncei, "bulletin", fetch_past_rsga, _bulletin),
}
