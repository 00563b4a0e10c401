"""Which spans of time the catalogue covers, and down to which flux."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise

import polars as pl
from pydantic import TypeAdapter

from flarepipe.frames import UTC_TIME
from flarepipe.times import Span

#: A start, an end, and the flux in W/m² from which every flare between them is listed.
CoveredSpan = tuple[datetime, datetime, float]
FROM_JSON = TypeAdapter(list[CoveredSpan])
SCHEMA = pl.Schema({"start": UTC_TIME, "end": UTC_TIME, "floor_flux": pl.Float64()})
# A list that reaches C1.0 on either flux scale counts as holding every flare: weaker ones
# drown in the background whenever the Sun is active.
COMPLETE_FLUX = 1.5e-6


def union(spans: Iterable[CoveredSpan]) -> list[CoveredSpan]:
    """Disjoint, sorted spans, each with the lowest floor of those that overlap there."""
    changes: dict[datetime, Counter[float]] = {}
    for start, end, floor in spans:
        if start < end:
            changes.setdefault(start, Counter())[floor] += 1
            changes.setdefault(end, Counter())[floor] -= 1
    joined: list[CoveredSpan] = []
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


def clip(
    spans: Iterable[CoveredSpan], start: datetime | None, end: datetime | None
) -> list[CoveredSpan]:
    """The parts that lie between ``start`` and ``end``. None sets no limit."""
    cut = ((max(a, start or a), min(b, end or b), floor) for a, b, floor in spans)
    return [span for span in cut if span[0] < span[1]]


def without(spans: Iterable[CoveredSpan], holes: Iterable[Span]) -> list[CoveredSpan]:
    """What is left of the covered time outside the holes."""
    both = union([*spans, *((start, end, -1.0) for start, end in holes)])
    return [span for span in both if span[2] >= 0]
