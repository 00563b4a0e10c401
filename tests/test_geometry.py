import astropy.units as u
import numpy as np
import polars as pl
import pytest
from astropy.coordinates import angular_separation
from sunpy.sun.models import differential_rotation

from flarepipe.geometry import match_position, rotation_degrees, separation_degrees


def test_rotation_agrees_with_sunpy():
    latitude = np.array([-60.0, -15, 0, 30])
    expected = differential_rotation(3 * u.day, latitude * u.deg, frame_time="synodic")
    assert rotation_degrees(latitude, 3) == pytest.approx(expected.to_value(u.deg), abs=1e-3)


def test_separation_agrees_with_astropy():
    lat_a, lon_a, lat_b, lon_b = np.random.default_rng(0).uniform(-90, 90, (4, 20))
    expected = np.degrees(angular_separation(*np.radians([lon_a, lat_a, lon_b, lat_b])))
    assert separation_degrees(lat_a, lon_a, lat_b, lon_b) == pytest.approx(expected)


PATCHES = pl.DataFrame(
    [(10, 0, 5, 15, -20, 20), (-20, 40, *[None] * 4), (None,) * 6],
    ["latitude", "longitude", "lat_min", "lat_max", "lon_min", "lon_max"],
    orient="row",
)


@pytest.mark.parametrize(
    ("latitude", "longitude", "days", "row"),
    [(10, 19, 0, 0), (19, 0, 0, None), (-22, 46, 0, 1), (-20, 66, 0, None), (-20, 66, 2, 1)],
)
def test_a_point_matches_by_bounds_or_else_by_centre(latitude, longitude, days, row):
    assert match_position(latitude, longitude, PATCHES, days) == row
