"""The time in which a flare list has every flare, and down to which flux."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import polars as pl

from flarepipe import times
from flarepipe.flares import classes, days, rows
from flarepipe.flares.days import SourceDay
from flarepipe.flares.lists.columns import ListOptions
from flarepipe.times import DAY, Span

COVERS, COVERS_NOTHING = "It covers", "It adds flares and covers no time."
# No flares for this long means that part of a list is missing. The Sun has gone without a
# C flare for about seven months, and without an M flare for under three years.
_LONGEST_SILENCE = timedelta(days=300)
_LONGEST_SILENCE_MX = timedelta(days=1100)
# A complete list of this many flares and classes has some near the bottom of its weakest letter.
_TELLING_FLARES, _TELLING_CLASSES = 100, 20
# A list that began at an old C1.0 begins at C1.4 once it is put on the modern scale.
_PLAINLY_ABOVE = 1.35
# Fewer flares than this, or the mix of classes in a shorter time, can mislead by chance.
_FEWEST_TO_COMPARE, _SHORTEST_TO_JUDGE = 10, timedelta(days=60)
# Two complete lists differ in the flares near their floor, and the two flux scales by 1.43.
_CLEAR_OF_FLOOR = 1.5


def daily_accounts(
    path: Path, checked: pl.DataFrame, flares: pl.DataFrame, options: ListOptions, notes: list[str]
) -> list[SourceDay]:
    """An account of each day, from all the ``checked`` rows and the sound ones, ``flares``."""
    now = times.now()
    flare_days = flares["start"].dt.truncate("1d").unique().sort().to_list()
    first, last = flare_days[0], flare_days[-1] + DAY
    begins, ends = _feed_period(flares) or (first, last)
    start = max(options.start or begins, rows.FIRST_GOES_DATA)
    end = min(options.end or ends, now)
    weakest = options.min_class or _weakest_class(flares)
    floor = classes.flux_of(weakest) or 0.0
    complete = options.complete is not False
    if options.complete is None and (sign := _sign_of_selection(flares, floor)):
        notes.append(selection_note(sign))
        complete = False
    spans = [(start, end)] if complete and start < end else []
    if spans and not (options.start and options.end):
        spans = _without_silences(start, end, flare_days, floor)
    notes += [
        f"{COVERS} {a:%F %R} to {b:%F %R} UTC, from class {weakest} up." for a, b in spans
    ] or [COVERS_NOTHING]

    # Every day gets an account, covered or not, so that it replaces an earlier import's.
    period = times.each_day(min(start, first), max(end, last))
    accounts = days.split_by_day(f"list:{options.name or path.name}", checked, period, spans, now)
    doubtful = _days_of_undated_flares(checked)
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
        notes.append(
            f"Days left uncovered for a rejected row: {len(holes):,} (first {holes[0]:%F})."
        )
    return accounts


def selection_note(sign: str) -> str:
    return f"It is taken for a selection, since {sign}. Say --complete if it lacks no flare."


def missed_flares(listed: list[SourceDay], others: Iterable[SourceDay]) -> str | None:
    """A sign of a selection: the list lacks most of what other sources have on its days.

    Flares are compared by the hour, so that twin rows and small differences in time do not count.
    """

    def hour(time: datetime) -> datetime:
        return time.replace(minute=0, second=0, microsecond=0)

    covering = {account.day: account for account in listed if account.covered}
    known = {
        hour(row.peak or row.start)
        for other in others
        if (account := covering.get(other.day)) and other.key != account.key and account.covered
        for row in other.flares
        if account.covered[0] <= row.start < account.covered[1]
        and row.flux_modern >= _CLEAR_OF_FLOOR * max(account.floor_modern, classes.LETTER_FLUX["C"])
    }
    if len(known) < _FEWEST_TO_COMPARE:
        return None
    own = {hour(t) for a in listed for row in a.flares for t in (row.start, row.peak, row.end) if t}
    missed = len(known - own)
    if 2 * missed <= len(known):
        return None
    return f"it lacks {missed:,} of {len(known):,} flares that other sources have on its days"


def _sign_of_selection(flares: pl.DataFrame, floor: float) -> str | None:
    """What shows, in the list itself, that it has only some of the flares above its floor."""
    if "donki_id" in flares or "donki_column" in flares:
        return "it comes from DONKI, which lists only chosen flares"
    # Over months the Sun makes about ten times as many flares of one letter as of the next.
    weak, strong = ("C", "M") if floor <= 2 * classes.LETTER_FLUX["C"] else ("M", "X")
    stronger = int((flares["flux"] >= classes.LETTER_FLUX[strong]).sum())
    weaker = int((flares["flux"] >= classes.LETTER_FLUX[weak]).sum()) - stronger
    lasts = flares.select(pl.max("start") - pl.min("start")).item()
    judged = floor <= 2 * classes.LETTER_FLUX[weak] and lasts >= _SHORTEST_TO_JUDGE
    if judged and stronger >= _FEWEST_TO_COMPARE and weaker < stronger:
        return (
            f"it has {weaker:,} {weak} flares beside {stronger:,} stronger ones, far too few "
            f"(--min-class {strong} leaves them aside)"
        )
    return None


def _feed_period(flares: pl.DataFrame) -> Span | None:
    """From the first flare to the last, for SWPC's feeds: they begin and end within a day."""
    if "status" not in flares and "feed_column" not in flares:
        return None
    last = pl.coalesce("end", "peak", "start").max()
    return flares.select(first=pl.min("start"), last=last).row(0)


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
    """The period without the stretches that have no flare for longer than the Sun ever has."""
    longest = _LONGEST_SILENCE if floor < classes.LETTER_FLUX["M"] else _LONGEST_SILENCE_MX
    edges = [start]
    for before, after in pairwise(sorted([start - DAY, *flare_days, end])):
        if after - before > longest:
            edges += [before + DAY, after]
    edges.append(end)
    spans = ((max(a, start), min(b, end)) for a, b in zip(edges[::2], edges[1::2], strict=True))
    return [(a, b) for a, b in spans if a < b]


def _days_of_undated_flares(checked: pl.DataFrame) -> set[datetime]:
    """The days on which a flare with an unusable date may lie: those between its neighbours."""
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
