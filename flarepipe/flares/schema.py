"""The columns of the merged catalogue, and whether its flares have the regions that labels need."""

import polars as pl

from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.frames import UTC_TIME

#: The column that holds the flux on each scale.
FLUX_COLUMNS = {"modern": "flux_modern", "as-reported": "flux_reported"}
#: The ``source`` of a flare that only SWPC's automatic list has so far.
AUTOMATIC_SOURCE = "swpc-automatic"
#: True for such a flare. It has no region yet, and SWPC's editors may still reject it.
PROVISIONAL = pl.col("source") == AUTOMATIC_SOURCE
FLARE = pl.Schema(
    {
        "start": UTC_TIME,
        "peak": UTC_TIME,
        "end": UTC_TIME,
        "goes_class": pl.String(),
        "satellite": pl.Int32(),  # 15 for GOES-15
        "noaa_ar": pl.Int32(),
        "latitude": pl.Float32(),  # Stonyhurst, in degrees
        "longitude": pl.Float32(),  # west positive
        "flux_reported": pl.Float64(),  # W/m²
        "flux_modern": pl.Float64(),
        "harpnum_definitive": pl.Int32(),  # matched by position, for a flare without a number
        "harpnum_nrt": pl.Int32(),
        "source": pl.String(),  # of the start, the class and the satellite
        "peak_source": pl.String(),
        "end_source": pl.String(),
        "region_source": pl.String(),
        "position_source": pl.String(),
    }
)

# A month with this many flares of class C and up is trusted only if this share has a region.
ATTRIBUTION_MIN_FLARES = 20
ATTRIBUTION_MIN_SHARE = 0.5
# So many are enough to distrust a month in which no flare at all has one.
_FEWEST_WITHOUT_ANY = 3
ATTRIBUTED = pl.any_horizontal(pl.col("noaa_ar", "harpnum_definitive", "harpnum_nrt").is_not_null())
# SWPC gives nearly every M and X flare on the disk a number. One without has most likely lost
# it if only HEK lists the flare, or if most of the flares around it have none either. So has a C
# flare if none around it has one.
_NEIGHBOURS_SHARE = (
    ATTRIBUTED.cast(pl.Float64)
    .rolling_mean(ATTRIBUTION_MIN_FLARES + 1, min_samples=1, center=True)
    .over(pl.col("peak").dt.truncate("1mo"), pl.col("flux") >= LETTER_FLUX["C"], PROVISIONAL)
)
_AT_LIMB = pl.col("longitude").abs().fill_null(0) >= 80
_LARGE_AND_LOST = (pl.col("flux") >= LETTER_FLUX["M"]) & (
    pl.col("source").str.starts_with("hek-") | (_NEIGHBOURS_SHARE < ATTRIBUTION_MIN_SHARE)
)
_ALL_LOST = (pl.col("flux") >= LETTER_FLUX["C"]) & (_NEIGHBOURS_SHARE == 0)
NUMBER_LOST = PROVISIONAL | (~(ATTRIBUTED | _AT_LIMB) & (_LARGE_AND_LOST | _ALL_LOST))


def attribution_doubts(flares: pl.DataFrame) -> dict[str, str | None]:
    """For one month's flares, on each scale: why they give no labels, or None if they do."""
    flares = flares.filter(~PROVISIONAL)
    attributed = flares.select(ATTRIBUTED).to_series()
    # A quiet month has too few C flares to judge by, but its B flares show a list without regions.
    fewest = 1 if flares.height >= ATTRIBUTION_MIN_FLARES else _FEWEST_WITHOUT_ANY
    fewest = ATTRIBUTION_MIN_FLARES if attributed.any() else fewest
    doubts: dict[str, str | None] = {}
    for scale, column in FLUX_COLUMNS.items():
        judged = attributed.filter(flares[column] >= LETTER_FLUX["C"])
        count, share = len(judged), int(judged.sum()) / max(len(judged), 1)
        poor = count >= fewest and share < ATTRIBUTION_MIN_SHARE
        doubt = f"Only {int(100 * share)}% of its {count} flares of C and up have a region."
        doubts[scale] = doubt if poor else None
    return doubts
