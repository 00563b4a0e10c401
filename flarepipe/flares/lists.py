"""A user's flare list: its columns, its flux scale, and the time that it covers."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import polars as pl

from flarepipe import tables, times
from flarepipe.errors import InputError
from flarepipe.flares import classes, days, rows
from flarepipe.flares.days import DAY, SourceDay, Span
from flarepipe.settings import FluxScale
from flarepipe.tables import FAULT, Tally
from flarepipe.tables.dates import DATE_ORDER_REMEDY, as_text, time_of_day

MAX_ROWS = 300_000
# No flares for this long means that part of a list is missing. The Sun has gone without a
# C flare for about seven months, and without an M flare for under three years.
_LONGEST_SILENCE = timedelta(days=300)
_LONGEST_SILENCE_MX = timedelta(days=1100)
# A complete list of this many flares and classes has some near the bottom of its weakest letter.
_TELLING_FLARES, _TELLING_CLASSES = 100, 20
# A list that began at an old C1.0 begins at C1.4 once it is put on the modern scale.
_PLAINLY_ABOVE = 1.35
_TIMES = ("start", "peak", "end")


def _time_names(*words: str) -> tuple[str, ...]:
    forms = ("{}_datetime", "event_{}time", "{}_time", "{}", "time_{}", "t_{}", "flare_{}")
    return tuple(form.format(word) for form in forms for word in words)


ALIASES = {
    "start": (*_time_names("start", "begin"), "flare_start_time", "onset", "start_date"),
    "peak": (*_time_names("peak", "max", "maximum"), "flare_peak_time", "time", "peak_date"),
    "end": (*_time_names("end", "stop"), "flare_end_time", "end_date"),
    "date": ("date", "event_date", "flare_date", "start_date", "start_day", "day"),
    "goes_class": (
        *("goes_class", "fl_goescls", "flare_class", "xray_class", "goes_cls", "particulars1"),
        *("class_type", "class", "label", "classification", "magnitude", "cls"),
    ),
    "noaa_ar": (
        *("noaa_ar", "ar_noaanum", "noaa_active_region", "active_region", "noaa_region"),
        *("ar_number", "noaa_number", "noaa_ar_number", "active_region_number", "noaa_id"),
        *("active_region_num", "region_number", "ar_num", "ar_no", "noaa_no", "noaa_ars"),
        *("noaa_num", "region", "noaa", "ar", "reg"),
    ),
    "satellite": ("satellite", "goes_satellite", "sat", "goes", "obs", "observatory"),
    "latitude": ("latitude", "lat", "hgs_y", "hgs_lat", "fl_lat"),
    "longitude": ("longitude", "lon", "long", "hgs_x", "hgs_lon", "fl_lon"),
    "location": ("derived_position", "location", "position", "source_location", "loc"),
    "revised_at": ("revised_at", "kb_archivdate"),
    # These three show where a list comes from.
    "method": ("frm_name",),
    "ssw_name": ("ename",),
    "irradiance": ("xrsb_irrad",),
}


@dataclass(frozen=True)
class ListOptions:
    """What a user can say about a list that the list does not say itself."""

    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: tables.DateOrder | None = None
    scale: FluxScale | None = None
    start: datetime | None = None
    end: datetime | None = None
    min_class: str | None = None
    #: False for a selection, such as one region's flares, which proves no time quiet.
    complete: bool = True
    #: Importing under a name that was used before revises that list. Default: the file's path.
    name: str | None = None

    def __post_init__(self) -> None:
        if self.start and self.end and self.start >= self.end:
            raise InputError("--start must be before --end.")
        if self.min_class is not None and _flux_of(self.min_class) is None:
            raise InputError(f"--min-class {self.min_class!r} is not a class such as C or M1.0.")


def read_list(path: Path, options: ListOptions, tally: Tally) -> list[SourceDay]:
    layout = tables.Layout(
        ALIASES,
        required=(("start", "peak"), ("goes_class",)),
        mapped=options.columns,
        remedy="Name it with --column, as in --column 'goes_class=Size'.",
    )
    table = tables.read_table(path, layout, MAX_ROWS)
    words = ("goes_class", "noaa_ar", "satellite", "location", "method")
    table = table.with_columns(as_text(table[name]) for name in words if name in table)
    _note_regions(table, tally)
    if "peak" not in table:
        tally.notes.append(
            "It has no peak column that is known, so peaks are estimated; "
            "--column peak=NAME names one."
        )
    reprocessed = options.scale == "modern" if options.scale else "irradiance" in table
    if reprocessed:
        tally.notes.append("Its classes are taken to be on the modern scale already.")
    numbers = tables.NumberReader()
    table = numbers.read(table, [name for name in ("latitude", "longitude") if name in table])
    tally.notes += numbers.notes()
    table = _read_times(table, options.date_order)
    checked = rows.check(table.with_columns(rank=_rank(table, reprocessed), true_scale=reprocessed))
    flares = tally.keep_sound(checked)
    tally.require_readable(harmless=rows.NO_CLASS)
    return _accounts(path, checked, flares, options, tally)


def _note_regions(table: pl.DataFrame, tally: Tally) -> None:
    if "noaa_ar" not in table:
        tally.notes.append(
            "It has no region column that is known; --column noaa_ar=NAME names one."
        )
    elif (odd := table.filter(rows.unreadable_region(pl.col("noaa_ar")))).height:
        tally.notes.append(
            f"{odd.height:,} regions are not one NOAA number and are left unknown "
            f"(first at line {odd[tables.LINE][0]}: {odd['noaa_ar'][0][:40]!r})."
        )


def _rank(table: pl.DataFrame, reprocessed: bool) -> pl.Expr:
    ssw = (
        pl.col("method").str.contains("(?i)ssw")
        if "method" in table
        else pl.lit("ssw_name" in table)
    )
    other = rows.Rank.REPROCESSED_LIST if reprocessed else rows.Rank.LIST
    return pl.when(ssw).then(rows.Rank.SSW_LIST.value).otherwise(other.value)


def _read_times(table: pl.DataFrame, order: tables.DateOrder | None) -> pl.DataFrame:
    """Each time is a full one, or a time of day on the date of the row or of its start."""
    given = [name for name in _TIMES if name in table]
    text = table.select(as_text(table[name]) for name in given)
    clocks = text.select(time_of_day(pl.col(name)).alias(name) for name in given)
    dated = [name for name in ("date", "revised_at", *given) if name in table]
    table = tables.TimeReader(order, DATE_ORDER_REMEDY).read(table, dated)
    day = pl.coalesce(name for name in ("start", "date", "peak") if name in table).dt.truncate("1d")
    table = table.with_columns(pl.coalesce(name, day + clocks[name]) for name in given)

    for name in given[:2]:
        full = table[name].drop_nulls()
        if full.is_empty() and clocks[name].is_not_null().any():
            raise InputError(
                f"its {name} column has times of day and no column has their date. "
                "Name it with --column date=NAME."
            )
        at_midnight = full.len() and (full == full.dt.truncate("1d")).all()
        if at_midnight and (full.len() > 2 or not text[name].str.contains(":").any()):
            raise InputError(f"its {name} column has dates without a time of day.")
    faults = (
        pl.when(pl.col(name).is_null() & ~tables.is_blank(pl.lit(text[name]))).then(
            f"the {name} is not a time such as 2014-10-24 21:41: " + pl.lit(text[name])
        )
        for name in given
        if name != "end"
    )
    return table.with_columns(pl.coalesce(FAULT, *faults))


def _accounts(
    path: Path, checked: pl.DataFrame, flares: pl.DataFrame, options: ListOptions, tally: Tally
) -> list[SourceDay]:
    now = times.now()
    flare_days = flares["start"].dt.truncate("1d").unique().sort().to_list()
    first, last = flare_days[0], flare_days[-1] + DAY
    start = max(options.start or first, rows.FIRST_GOES_DATA)
    end = min(options.end or last, now)
    weakest = options.min_class or _weakest_class(flares)
    floor = _flux_of(weakest) or 0.0
    spans = [(start, end)] if options.complete and start < end else []
    if spans and not (options.start and options.end):
        spans = _without_silences(start, end, flare_days, floor)
    tally.notes += [
        f"It covers {a:%F %R} to {b:%F %R} UTC, from class {weakest} up." for a, b in spans
    ] or ["It adds flares and covers no time."]

    # Every day gets an account, covered or not, so that it replaces an earlier import's.
    period = times.each_day(min(start, first), max(end, last))
    accounts = days.split_by_day(f"list:{options.name or path.name}", checked, period, spans, now)
    doubtful = _days_of_timeless_flares(checked)
    origin = "" if options.name else hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]
    accounts = [
        replace(
            account,
            covered=None if account.day in doubtful else account.covered,
            floor_reported=reported,
            floor_modern=modern,
            revised_at=now,
            origin=origin,
        )
        for account, (reported, modern) in zip(
            accounts, _floors(period, flares, floor), strict=True
        )
    ]
    holes = [
        a.day for a in accounts if not a.covered and any(days.within_day(a.day, s) for s in spans)
    ]
    if holes:
        tally.notes.append(
            f"Days left uncovered for a rejected row: {len(holes):,} (first {holes[0]:%F})."
        )
    return accounts


def _weakest_class(flares: pl.DataFrame) -> str:
    """The weakest letter or, where the list was plainly cut above its bottom, the weakest class."""
    weakest = flares.bottom_k(1, by="flux").row(0, named=True)
    letter = weakest["goes_class"][0]
    telling = flares.height >= _TELLING_FLARES and flares["flux"].n_unique() >= _TELLING_CLASSES
    above = _PLAINLY_ABOVE * classes.LETTER_FLUX[letter]
    cut = telling and weakest["flux"] >= above > classes.LETTER_FLUX["C"]
    return weakest["goes_class"] if cut else letter


def _without_silences(
    start: datetime, end: datetime, flare_days: list[datetime], floor: float
) -> list[Span]:
    longest = _LONGEST_SILENCE if floor < classes.LETTER_FLUX["M"] else _LONGEST_SILENCE_MX
    edges = [start]
    for before, after in pairwise(sorted([start - DAY, *flare_days, end])):
        if after - before > longest:
            edges += [before + DAY, after]
    edges.append(end)
    spans = ((max(a, start), min(b, end)) for a, b in zip(edges[::2], edges[1::2], strict=True))
    return [(a, b) for a, b in spans if a < b]


def _days_of_timeless_flares(checked: pl.DataFrame) -> set[datetime]:
    """A flare whose date is unusable most likely lies between the rows before and after it."""
    start = pl.col("start")
    known = pl.when(start.is_between(rows.FIRST_GOES_DATA, times.now())).then(start)
    neighbours = known.forward_fill(), known.backward_fill()
    between = checked.select(
        first=pl.min_horizontal(neighbours),
        last=pl.max_horizontal(neighbours),
        lost=known.is_null() & pl.col("flux").is_not_null(),
    )
    return {
        day
        for first, last, _ in between.filter("lost").unique().iter_rows()
        for day in times.each_day(first, times.floor_day(last) + DAY)
    }


def _floors(period: list[datetime], flares: pl.DataFrame, floor: float) -> list[tuple[float, ...]]:
    """Each day's floor on both scales, going by the satellite of the nearest flare."""
    satellites = flares.select("satellite", "true_scale", day=pl.col("start").dt.truncate("1d"))
    calendar = pl.DataFrame({"day": period}).join_asof(
        satellites.sort("day", "satellite"), on="day", strategy="nearest"
    )
    reported, modern = classes.on_both_scales(
        pl.lit(floor),
        time=pl.col("day"),
        satellite=pl.col("satellite"),
        true_scale=pl.col("true_scale"),
    )
    return calendar.select(reported=reported, modern=modern).rows()


def _flux_of(goes_class: str) -> float | None:
    return pl.select(classes.class_flux(pl.lit(goes_class))).item()
