"""What a forecast saw of each region, and what moved it. It is kept when the forecast is issued."""

from datetime import datetime

from pydantic import BaseModel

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
    #: Each one's time, its flux on the forecast's scale, and the class that it was reported as.
    peaks: list[tuple[datetime, float, str]]
    #: The stretches that the catalogue does not cover.
    gaps: list[tuple[datetime, datetime]]


class RegionExplanation(BaseModel):
    harpnum: int | None
    noaa_ars: list[int] | None
    window: Window | None
    #: None where the forecast had no flare history for the region.
    flares: Flares | None


class Explanation(BaseModel):
    regions: list[RegionExplanation]

    def of(self, harpnum: int | None, noaa_ars: list[int] | None) -> RegionExplanation | None:
        same = (r for r in self.regions if (r.harpnum, r.noaa_ars) == (harpnum, noaa_ars))
        return next(same, None)
