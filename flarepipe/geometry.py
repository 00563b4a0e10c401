"""Positions on the Sun: Stonyhurst latitude and longitude in degrees, west positive.

Rotation and separation are written out, and tested against sunpy and astropy. Importing those
takes 0.4 s, which every command that reads flares would pay.
"""

import numpy as np
import polars as pl

from flarepipe.times import DAY_SECONDS

# Sidereal rotation of small magnetic features, A + B sin²(lat) + C sin⁴(lat) in µrad/s
# (Howard, Harvey and Forgach 1990).
_HOWARD = (2.894, -0.428, -0.370)
_EARTH_DEGREES_PER_DAY = 0.9856
#: About how fast active regions move west, where their latitude does not matter.
DEGREES_PER_DAY = 13.2

#: How far a point may lie outside a patch's bounds or, where those are unknown, from its centre.
BOUNDS_MARGIN_DEGREES = 3.0
CENTRE_RADIUS_DEGREES = 10.0
BOUNDS = ("lat_min", "lat_max", "lon_min", "lon_max")


def rotation_degrees(latitude: np.ndarray, days: np.ndarray | float) -> np.ndarray:
    """How far west a feature moves in that time, as seen from Earth."""
    a, b, c = _HOWARD
    sin2 = np.sin(np.radians(latitude)) ** 2
    sidereal = np.degrees((a + b * sin2 + c * sin2**2) * 1e-6) * DAY_SECONDS
    return (sidereal - _EARTH_DEGREES_PER_DAY) * days


def separation_degrees(
    lat_a: np.ndarray, lon_a: np.ndarray, lat_b: np.ndarray, lon_b: np.ndarray
) -> np.ndarray:
    """The great-circle distance, by the haversine formula."""
    lat_a, lon_a, lat_b, lon_b = map(np.radians, (lat_a, lon_a, lat_b, lon_b))
    across = np.cos(lat_a) * np.cos(lat_b) * np.sin((lon_a - lon_b) / 2) ** 2
    return np.degrees(
        2 * np.arcsin(np.sqrt(np.minimum(np.sin((lat_a - lat_b) / 2) ** 2 + across, 1)))
    )


def match_position(
    latitude: float, longitude: float, patches: pl.DataFrame, days_later: np.ndarray | float
) -> int | None:
    """The row of ``patches`` that a point lies in, or None.

    ``patches`` has ``latitude`` and ``longitude``, and may have ``BOUNDS``. The point is seen
    ``days_later`` than each patch. Of several that fit, the one with the nearest centre wins.
    """
    lat, lon, south, north, east, west = (
        patches[name].cast(pl.Float64).to_numpy()
        if name in patches.columns
        else np.full(patches.height, np.nan)
        for name in ("latitude", "longitude", *BOUNDS)
    )
    lat = np.where(np.isnan(lat), (south + north) / 2, lat)
    lon = np.where(np.isnan(lon), (east + west) / 2, lon)
    here = np.full(patches.height, latitude)
    then = longitude - rotation_degrees(lat, days_later)
    to_centre = separation_degrees(here, then, lat, lon)
    to_bounds = separation_degrees(here, then, here.clip(south, north), then.clip(east, west))
    fits = np.where(
        np.isnan(to_bounds), to_centre <= CENTRE_RADIUS_DEGREES, to_bounds <= BOUNDS_MARGIN_DEGREES
    )
    return int(np.argmin(np.where(fits, to_centre, np.inf))) if fits.any() else None
