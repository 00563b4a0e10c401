"""A made-up Sun: regions that emerge, rotate and decay, and flare according to their field."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import polars as pl

from flarepipe.frames import conform
from flarepipe.geometry import DEGREES_PER_DAY
from flarepipe.parameters import ALL_PARAMETERS, LORENTZ_PARAMETERS
from flarepipe.replay.sun import FLARE_SCHEMA, NRT_NUMBER_OFFSET, NRT_QUALITY, Sun
from flarepipe.sharp.records import SCHEMA
from flarepipe.tai import tai_to_utc
from flarepipe.times import HOUR

DEFAULT_START = datetime(2024, 1, 1, tzinfo=UTC)
_SLOT = timedelta(minutes=12)
_SLOTS_PER_DAY = 120
_LONGEST_LIFE_DAYS = 24
_REGIONS_PER_DAY = 0.8
_PATCHES_PER_DAY = 0.8
_LONGEST_LULL = timedelta(hours=15)
_POOR_QUALITY = 0x20


@dataclass(frozen=True)
class _Track:
    """One patch at each slot at which it is on the disk."""

    slots: np.ndarray
    flux: np.ndarray  # in 1e22 Mx
    twist: np.ndarray  # 0 for a potential field, to 1
    latitude: float
    longitude: np.ndarray


def synthetic_sun(*, seed: int = 0, start: datetime = DEFAULT_START, days: int = 30) -> Sun:
    """The same seed and period always give the same Sun. ``start`` is a UTC midnight."""
    rng = np.random.default_rng(seed)
    end = start + timedelta(days=days)
    first = start.replace(tzinfo=None) + _SLOT
    clock = tai_to_utc(
        pl.datetime_range(first, end.replace(tzinfo=None), _SLOT, time_unit="us", eager=True)
    )
    observed, quality = _instrument(rng, len(clock))

    patches, flares = [], []
    number = 13500
    for harpnum, (track, has_spots) in enumerate(_tracks(rng, days), 1001):
        numbers = list(range(number, number + has_spots * (1 + (rng.random() < 0.1))))
        number += len(numbers)
        # SWPC numbers a region once its spots have been seen for a while.
        numbered = track.slots >= track.slots[0] + rng.uniform(0.1, 1.2) * _SLOTS_PER_DAY
        parameters = _parameters(rng, track)
        half_width = 4 * track.flux**0.4
        patch = pl.DataFrame(
            {
                "time": clock.gather(track.slots),
                "quality": quality[track.slots],
                "numbered": numbered,
                "longitude": track.longitude,
                "lon_min": np.maximum(track.longitude - 2 * half_width, -90),
                "lon_max": np.minimum(track.longitude + 2 * half_width, 90),
                "lat_min": track.latitude - half_width,
                "lat_max": track.latitude + half_width,
                **parameters,
            }
        ).with_columns(
            harpnum=harpnum,
            latitude=track.latitude,
            noaa_ars=pl.lit(numbers, SCHEMA["noaa_ars"]),
        )
        patches.append(patch.filter(observed[track.slots] & (np.abs(track.longitude) < 86)))
        if has_spots:
            flares.extend(_flares(rng, patch, numbers))

    # Poor records hold wild values, so that using one by mistake shows.
    spoil = pl.when(pl.col("quality") == _POOR_QUALITY).then(30.0).otherwise(1.0)
    tracked = pl.concat(patches).with_columns(pl.col(ALL_PARAMETERS) * spoil)
    tracked = tracked.sort("time", "harpnum")
    records = tracked.with_columns(computed_at=pl.col("time") + timedelta(days=35))
    nrt = tracked.drop(LORENTZ_PARAMETERS).with_columns(
        harpnum=pl.col("harpnum") + NRT_NUMBER_OFFSET,
        quality=pl.col("quality") | NRT_QUALITY,
        noaa_ars=pl.when("numbered").then("noaa_ars").otherwise(pl.lit([], SCHEMA["noaa_ars"])),
        computed_at=pl.col("time") + HOUR,
    )
    listed = pl.DataFrame(flares, schema=FLARE_SCHEMA, orient="row")
    # GOES sees the whole disk, so of two flares in one minute it lists one.
    listed = listed.filter(pl.col("start").is_first_distinct(), pl.col("peak").is_first_distinct())
    listed = listed.filter(pl.col("start") >= start, pl.col("end") < end).sort("start")
    return Sun(
        start, end, conform(records, SCHEMA), conform(nrt, SCHEMA), _with_plage_flares(listed)
    )


def _with_plage_flares(flares: pl.DataFrame) -> pl.DataFrame:
    """Add B flares in long lulls, as the real Sun has. A silent list would pass for an outage."""
    rise, added = timedelta(minutes=5), []
    for last, following in pairwise(flares["start"]):
        for count in range(1, (following - last - 4 * rise) // _LONGEST_LULL + 1):
            start = last + count * _LONGEST_LULL
            added.append((start, start + rise, start + 2 * rise, "B3.0", None, None, None, "G16"))
    return pl.concat([flares, pl.DataFrame(added, FLARE_SCHEMA, orient="row")]).sort("start")


def _instrument(rng: np.random.Generator, slots: int) -> tuple[np.ndarray, np.ndarray]:
    """Which slots were observed, and their QUALITY."""
    observed = rng.random(slots) > 0.01
    for begin in np.flatnonzero(rng.random(slots) < 1 / (20 * _SLOTS_PER_DAY)):
        observed[begin : begin + rng.integers(5, 20)] = False
    quality = np.where(rng.random(slots) < 0.05, 0x10000, 0)
    quality[29::60] = _POOR_QUALITY  # the calibrations at 06:00 and 18:00 TAI
    return observed, quality


def _tracks(rng: np.random.Generator, days: int) -> list[tuple[_Track, bool]]:
    """Every patch that shows in the period, in order of appearance, and whether it has spots."""
    span = days + _LONGEST_LIFE_DAYS
    kinds = [True] * round(span * _REGIONS_PER_DAY) + [False] * round(span * _PATCHES_PER_DAY)
    tracks = []
    for has_spots in kinds:
        peak_flux = 10 ** (rng.normal(0.15, 0.4) if has_spots else rng.normal(-1.4, 0.2))
        life_days = min(_LONGEST_LIFE_DAYS, 14 * peak_flux**0.5)
        age = np.arange(1, life_days * _SLOTS_PER_DAY) / _SLOTS_PER_DAY
        phase = age / life_days
        flux = peak_flux * (0.02 + (phase / 0.3) ** 1.2 * ((1 - phase) / 0.7) ** 2.8)
        waves = rng.uniform([2, 0], [9, 2 * np.pi], (3, 2))
        wander = sum(np.sin(2 * np.pi * age / period + shift) for period, shift in waves)
        twist = 1 / (1 + np.exp(-(rng.normal(-0.3, 0.9) + 0.4 * wander - phase)))
        longitude = rng.uniform(-200, 70) + DEGREES_PER_DAY * age
        birth = rng.integers(-_LONGEST_LIFE_DAYS * _SLOTS_PER_DAY, days * _SLOTS_PER_DAY)
        slots = birth + np.arange(len(age))
        latitude = rng.choice([-1, 1]) * rng.uniform(5, 28)
        seen = (np.abs(longitude) < 90) & (slots >= 0) & (slots < days * _SLOTS_PER_DAY)
        if seen.any():
            track = _Track(slots[seen], flux[seen], twist[seen], latitude, longitude[seen])
            tracks.append((track, has_spots))
    return sorted(tracks, key=lambda pair: pair[0].slots[0])


def _parameters(rng: np.random.Generator, track: _Track) -> dict[str, np.ndarray]:
    """Values of about the real magnitudes: totals grow with flux, and means with twist."""
    flux, twist, hand = track.flux, track.twist, -np.sign(track.latitude)
    r_value = 3.0 + 1.3 * np.log10(flux) + 1.8 * twist
    smooth = {
        "USFLUX": 1e22 * flux,
        "MEANGAM": 24 + 42 * twist,
        "MEANGBT": 108 * flux**-0.08,
        "MEANGBZ": 110 * flux**-0.07,
        "MEANGBH": 34 + 55 * twist,
        "MEANJZD": 0.1 * hand * flux**-0.4,
        "TOTUSJZ": 1.35e13 * flux * (0.8 + 0.6 * twist),
        "MEANJZH": 0.02 * hand * twist**2,
        "TOTUSJH": 620 * flux * (0.7 + twist),
        "ABSNJZH": flux * (10 + 300 * twist**2),
        "SAVNCPP": 1e12 * flux * (1 + 10 * twist**2),
        "MEANPOT": 1200 + 12000 * twist * flux**0.15,
        "TOTPOT": 1e23 * flux**1.15 * (0.25 + 2.5 * twist),
        "MEANSHR": 18 + 36 * twist,
        "SHRGT45": 65 * twist**1.4,
        "R_VALUE": np.where(r_value > 1.8, r_value, 0),
        "AREA_ACR": 450 * flux,
        "MEANALP": 0.05 * hand * twist**2,
        "TOTBSQ": 1e10 * flux**1.1,
        "TOTFX": 300 * hand * flux * twist,
        "TOTFY": 200 * flux * twist,
        "TOTFZ": -3000 * flux * (1 - twist),
        "EPSX": -0.1 * hand * twist,
        "EPSY": -0.07 * twist,
        "EPSZ": -0.3 * (1 - twist),
    }
    return {name: value * rng.normal(1, 0.012, len(flux)) for name, value in smooth.items()}


def _flares(rng: np.random.Generator, patch: pl.DataFrame, numbers: list[int]) -> list[tuple]:
    """A Poisson process whose rate follows the current helicity, with power-law sizes from B5."""
    per_day = np.minimum(2.2 * (patch["TOTUSJH"].to_numpy() / 1000) ** 1.8, 25)
    flares = []
    for row in patch.filter(rng.random(patch.height) < per_day / _SLOTS_PER_DAY).to_dicts():
        peak_flux = min(5e-7 * (1 - rng.random()) ** -0.9, 9e-4)
        mantissa, exponent = f"{peak_flux:.1e}".split("e")
        start = row["time"].replace(second=0) + timedelta(minutes=int(rng.integers(1, 13)))
        peak = start + timedelta(minutes=int(rng.integers(3, 20)))
        end = peak + timedelta(minutes=int(rng.integers(3, 30)))
        attributed = row["numbered"] and rng.random() < 0.95
        number = int(rng.choice(numbers)) if attributed else None
        place = round(row["latitude"]), round(row["longitude"])
        flares.append(
            (start, peak, end, "BCMX"[int(exponent) + 7] + mantissa, number, *place, "G16")
        )
    return flares
