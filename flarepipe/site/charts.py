"""Coordinates for the page's figures. The templates draw them, and escape every label."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise, product

import numpy as np

from flarepipe import times
from flarepipe.parameters import GROUPS
from flarepipe.site import wording
from flarepipe.site.regions import Region, Row

#: The probabilities of an M flare at which a region takes the next darker colour.
RISK_EDGES = (0.05, 0.15, 0.35, 0.6)
DISK_RADIUS = 150
COMPASS = {"N": (0, -160), "E": (-166, 0), "W": (166, 0)}
NETWORK_RADIUS = 78
_CHARACTER_WIDTH, _LINE_HEIGHT = 9.2, 15

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Marker:
    region: Region
    x: float
    y: float
    radius: float
    #: The text and its centre; None for a minor patch.
    label: tuple[str, float, float] | None


def risk_level(probability: float | None) -> str:
    if probability is None:
        return "unknown"
    return str(bisect_right(RISK_EDGES, round(probability, 2)))


def is_minor(region: Region) -> bool:
    """Live data has many small patches without a number, which would bury the others."""
    return "small" in region.row["flags"] and risk_level(region.row["p_m"]) in ("0", "unknown")


def project(latitude: float, longitude: float) -> tuple[float, float]:
    """Orthographic, with north up and east on the left. What lies behind the limb is put on it."""
    lat, lon = math.radians(latitude), math.radians(min(max(longitude, -90), 90))
    return DISK_RADIUS * math.cos(lat) * math.sin(lon), -DISK_RADIUS * math.sin(lat)


def disk_markers(regions: list[Region]) -> list[Marker]:
    """The regions with a position. Labels avoid each other, and the leader's is placed first."""
    spots = [
        (r, *project(*r.place), 5 + 13 * math.sqrt(r.row["p_m"] or 0)) for r in regions if r.place
    ]
    taken: list[Box] = [(x, y, radius, radius) for _, x, y, radius in spots]
    taken += [(x, y, 8, 8) for x, y in COMPASS.values()]
    markers = []
    for region, x, y, radius in spots:
        label = None
        if not is_minor(region):
            text = f"{region.numbers[0]}+" if len(region.numbers) > 1 else region.name
            taken.append(_free_place(text, x, y, radius, taken))
            label = text, *taken[-1][:2]
        markers.append(Marker(region, x, y, radius, label))
    return markers


def _free_place(text: str, x: float, y: float, radius: float, taken: list[Box]) -> Box:
    wide, high = len(text) * _CHARACTER_WIDTH / 2, _LINE_HEIGHT / 2
    reach = DISK_RADIUS + 24 - wide
    sides = (0, -1), (0, 1), (1, 0), (-1, 0), (0.8, -0.8), (-0.8, -0.8), (0.8, 0.8), (-0.8, 0.8)
    places = [
        (min(max(x + dx * (gap + wide), -reach), reach), y + dy * (gap + high), wide, high)
        for gap, (dx, dy) in product((radius + 2, radius + 2 + _LINE_HEIGHT), sides)
    ]
    return min(places, key=lambda place: sum(_overlap(place, box) for box in taken))


def _overlap(a: Box, b: Box) -> float:
    """The area that two boxes share, each given by its centre and its half sides."""
    return max(a[2] + b[2] - abs(a[0] - b[0]), 0) * max(a[3] + b[3] - abs(a[1] - b[1]), 0)


@dataclass(frozen=True)
class TimeAxis:
    """Places times in percent of a figure's width, so that its text keeps its size on a phone."""

    start: datetime
    end: datetime

    def __call__(self, time: datetime) -> float:
        return round(100 * (time - self.start) / (self.end - self.start), 2)

    def ticks(self) -> list[tuple[float, str]]:
        """At most four, clear of both ends, so that their labels fit on a phone."""
        days = (self.end - self.start).days
        step = timedelta(hours=8) if days < 2 else timedelta(days=days // 3 + 1)
        origin = times.floor_day(self.end - (self.end - self.start) / 10)
        marks = (origin + n * step for n in range(-4, 4))
        return [
            (self(mark), f"{mark:%H:%M}" if mark.hour else wording.day(mark))
            for mark in marks
            if 7 <= self(mark) <= 93
        ]


def flux_path(axis: TimeAxis, steps: list[tuple[datetime, float]], step: timedelta) -> str:
    """An SVG path in a 100 × 100 box. It breaks where a step was not measured."""
    path, last = [], None
    for time, flux in steps:
        point = f"{max(axis(time), 0):g},{100 - 100 * flux_height(flux):.1f}"
        # The line of no length draws a lone measurement as a dot.
        path.append(f" {point}" if last and time - last <= step else f"M{point}h0L{point}")
        last = time
    return "".join(path)


def standing_path(axis: TimeAxis, issues: list[Row], column: str) -> str:
    """An SVG path in a 100 × 100 box: each issue's probability until the next, or its own end."""
    path, reached = [], None
    for row, following in pairwise([*issues, {"issue_time": axis.end}]):
        start = max(row["issue_time"], axis.start)
        end = min(following["issue_time"], row["valid_end"])
        if row[column] is not None and start < end:
            move = "L" if start == reached else "M"
            path.append(f"{move}{axis(start):g},{100 - 100 * row[column]:.1f}H{axis(end):g}")
            reached = end
    return "".join(path)


def thinned(rows: list[Row]) -> list[Row]:
    """Of issues in order, each day's first and the very last."""
    firsts = {row["issue_time"].date(): row for row in reversed(rows)}
    return [row for row in rows if row is rows[-1] or row is firsts[row["issue_time"].date()]]


def sparkline(series: list[float]) -> str:
    """Points in a 100 × 30 box. It spans a tenth of the mean or more, so that noise looks flat."""
    values = np.array(series)
    span = max(np.ptp(values), 0.1 * abs(values.mean())) or 1
    heights = 15 - 26 * (values - (values.max() + values.min()) / 2) / span
    across = np.linspace(0, 100, len(values))
    return " ".join(f"{x:.3g},{y:.3g}" for x, y in zip(across, heights, strict=True))


def flux_height(flux: float) -> float:
    """From 0 at A1 to 1 at X10, on a logarithmic scale."""
    return min(max((math.log10(flux) + 8) / 5, 0), 1)


def stem_height(flux: float) -> float:
    """The same from a little under C1, for a chart of flares alone."""
    return max((flux_height(flux) - 0.34) / 0.66, 0)


def network_layout(names: list[str]) -> dict[str, tuple[int, int, int]]:
    """Each node's x, y and angle on a circle, with groups together."""
    grouped = [name for members in GROUPS.values() for name in members if name in names]
    order = list(dict.fromkeys([*grouped, *names]))
    nodes = {}
    for index, name in enumerate(order):
        angle = 360 * (index + 0.5) / len(order) - 90
        x, y = (NETWORK_RADIUS * turn(math.radians(angle)) for turn in (math.cos, math.sin))
        nodes[name] = round(x), round(y), round(angle)
    return nodes


def partners(names: list[str], edges: list[tuple[str, str, float]]) -> dict[str, list[str]]:
    """For each parameter, those joined to it."""
    return {name: [b if a == name else a for a, b, _ in edges if name in (a, b)] for name in names}
