"""TAI, the time scale of JSOC's records, to and from UTC."""

from datetime import datetime, timedelta
from functools import cache

import polars as pl

T_REC_FORMAT = "%Y.%m.%d_%H:%M:%S_TAI"


def tai_to_utc(tai: pl.Series) -> pl.Series:
    """Aware UTC times from zone-less TAI times."""
    steps = _leap_steps()
    lead = _lead(tai, steps["utc"] + steps["lead"])
    return (tai.dt.cast_time_unit("us") - lead).dt.replace_time_zone("UTC")


def utc_to_tai(utc: pl.Series) -> pl.Series:
    """Zone-less TAI times from aware UTC times."""
    naive = utc.dt.convert_time_zone("UTC").dt.replace_time_zone(None).dt.cast_time_unit("us")
    return naive + _lead(naive, _leap_steps()["utc"])


def _lead(times: pl.Series, step_starts: pl.Series) -> pl.Series:
    after = step_starts.search_sorted(times.dt.cast_time_unit("us"), side="right")
    return _leap_steps()["lead"].gather(after.clip(1) - 1)


@cache
def _leap_steps() -> pl.DataFrame:
    from astropy.utils.iers import LeapSeconds

    # The table that ships with astropy. `auto_open` would try a download near its expiry.
    table = LeapSeconds.from_iers_leap_seconds()
    return pl.DataFrame(
        {
            "utc": [datetime(row["year"], row["month"], 1) for row in table],  # noqa: DTZ001
            "lead": [timedelta(seconds=int(row["tai_utc"])) for row in table],
        }
    )
