"""Coordinates for the page's figures. The templates draw them, and escape every label."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import product

import numpy as np

from flarepipe import times
from flarepipe.parameters import GROUPS
from flarepipe.site.regions import Region

#: The probabilities of an M flare at which a region takes the next darker colour.
RISK_EDGES = (0.05, 0.15, 0.35, 0.6)
DISK_RADIUS = 150
NETWORK_RADIUS = 78
_CHARACTER_WIDTH, _LINE_HEIGHT = 8.4, 13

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
        (r, *project(r.row["latitude"], r.row["longitude"]), 5 + 13 * math.sqrt(r.row["p_m"] or 0))
        for r in regions
        if r.placed
    ]
    taken: list[Box] = [(x, y, radius, radius) for _, x, y, radius in spots]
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
        """A few midnights, clear of both ends."""
        days, last = (self.end - self.start).days, times.floor_day(self.end)
        midnights = (last - timedelta(days=n) for n in range(days + 1))
        inside = [day for day in midnights if 6 <= self(day) <= 94]
        return [(self(day), f"{day.day} {day:%b}") for day in inside[:: days // 4 + 1]]


def sparkline(series: list[float]) -> str:
    """Points in a 100 × 30 box. It spans a tenth of the mean or more, so that noise looks flat."""
    values = np.array(series)
    span = max(np.ptp(values), 0.1 * abs(values.mean())) or 1
    heights = 15 - 26 * (values - (values.max() + values.min()) / 2) / span
    across = np.linspace(0, 100, len(values))
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, heights, strict=True))


def flux_height(flux: float) -> float:
    """From 0 a little under C1 to 1 at X10, on a logarithmic scale."""
    return min((math.log10(flux) + 6.3) / 3.3, 1)


def network_layout(names: list[str]) -> dict[str, tuple[float, float, int]]:
    """Each node's x, y and angle on a circle, with groups together."""
    grouped = [name for members in GROUPS.values() for name in members if name in names]
    order = list(dict.fromkeys([*grouped, *names]))
    nodes = {}
    for index, name in enumerate(order):
        angle = 360 * (index + 0.5) / len(order) - 90
        x, y = (NETWORK_RADIUS * turn(math.radians(angle)) for turn in (math.cos, math.sin))
        nodes[name] = round(x, 1), round(y, 1), round(angle)
    return nodes
