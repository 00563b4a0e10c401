"""Which periods the catalogue covers, and down to which flux."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise

import polars as pl

from flarepipe.frames import UTC_TIME

Period = tuple[datetime, datetime, float]
SCHEMA = pl.Schema({"start": UTC_TIME, "end": UTC_TIME, "floor_flux": pl.Float64()})
# A list that reaches C1.0 on either flux scale counts as holding every flare: weaker ones
# drown in the background whenever the Sun is active.
COMPLETE_FLUX = 1.5e-6


def union(periods: Iterable[Period]) -> list[Period]:
    """Disjoint, sorted periods, each with the lowest floor of those that overlap there."""
    changes: dict[datetime, Counter[float]] = {}
    for start, end, floor in periods:
        if start < end:
            changes.setdefault(start, Counter())[floor] += 1
            changes.setdefault(end, Counter())[floor] -= 1
    joined: list[Period] = []
    open_floors: Counter[float] = Counter()
    for start, end in pairwise(sorted(changes)):
        open_floors += changes[start]
        if not open_floors:
            continue
        floor = min(open_floors)
        if joined and joined[-1][1:] == (start, floor):
            start = joined.pop()[0]
        joined.append((start, end, floor))
    return joined


def clip(periods: Iterable[Period], start: datetime | None, end: datetime | None) -> list[Period]:
    cut = ((max(a, start or a), min(b, end or b), floor) for a, b, floor in periods)
    return [period for period in cut if period[0] < period[1]]


def without(periods: Iterable[Period], spans: Iterable[tuple[datetime, datetime]]) -> list[Period]:
    """What is left of the periods outside the spans."""
    both = union([*periods, *((start, end, -1.0) for start, end in spans)])
    return [period for period in both if period[2] >= 0]
