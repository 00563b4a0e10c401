"""The columns of the merged catalogue."""

import polars as pl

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
