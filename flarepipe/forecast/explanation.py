"""What a forecast saw of each region, and what moved it. It is kept when the forecast is issued."""

from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel

from flarepipe.times import Span

FLARE_DAYS = 5
MIN_CORRELATION = 0.7


class Window(BaseModel):
    end: datetime
    #: The values of the key parameters that the records have, in JSOC's units.
    values: dict[str, list[float]]
    #: By what factor each group of inputs, in turn, multiplies the odds of an M flare or stronger.
    drivers: dict[str, float]
    #: The functional network of the window's last quarter: its parameters, and strong edges.
    nodes: list[str]
    edges: list[tuple[str, str, float]]
    network_steps: int


class Flares(BaseModel):
    """A region's flares of class C and up in the days before the cutoff."""

    start: datetime
    end: datetime
    #: Each one's time, its flux on the forecast's scale, and the flux that it was reported at.
    peaks: list[tuple[datetime, float, float]]
    #: The stretches that the catalogue does not cover.
    gaps: list[Span]


class RegionExplanation(BaseModel):
    harpnum: int | None
    noaa_ars: list[int] | None
    window: Window | None
    #: None where the forecast had no flare history for the region.
    flares: Flares | None


class Cause(StrEnum):
    FLARES = "new flares"
    MAGNETIC = "magnetic changes"
    DATA = "magnetic data lost or back"
    REGIONS = "regions rising or setting"
    SWPC = "SWPC's inputs"
    TIME = "time passing"
    MODEL = "a new model"


class Change(BaseModel):
    """How the full disk's forecast for the day ahead has moved since an earlier issue."""

    since: datetime
    #: By class (``c``, ``m``, ``x``): the earlier probability, and the parts that lead to ours.
    before: dict[str, float]
    parts: dict[str, dict[Cause, float]]

    def text(self, letter: str) -> str:
        """Such as ``new flares +21, time passing −2 points``."""
        points = {cause: round(100 * part) for cause, part in self.parts[letter].items()}
        moved = sorted(filter(points.get, points), key=lambda cause: -abs(points[cause]))
        words = ", ".join(f"{cause} {points[cause]:+d}".replace("-", "−") for cause in moved)
        return f"{words} points" if moved else "nothing moved it by a point"


class Explanation(BaseModel):
    regions: list[RegionExplanation]
    #: None for a first issue, or where either issue has no probability.
    change: Change | None = None
    #: The whole-Sun features that the model read; None where unknown.
    sun_features: dict[str, float | None] = {}
    #: By ``horizon_hours``, the full disk's C, M and X had SWPC's forecast not been an input.
    without_swpc: dict[int, tuple[float, float, float]] = {}

    def of(self, harpnum: int | None, noaa_ars: list[int] | None) -> RegionExplanation | None:
        same = (r for r in self.regions if (r.harpnum, r.noaa_ars) == (harpnum, noaa_ars))
        return next(same, None)
