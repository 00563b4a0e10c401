"""TAI, the time scale of JSOC's records, to and from UTC."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
from astropy_iers_data import IERS_LEAP_SECOND_FILE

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
    # The table that astropy ships and itself uses. Its reader is slow to import, and would try a
    # download near the table's expiry.
    rows = np.loadtxt(IERS_LEAP_SECOND_FILE, int, usecols=(1, 2, 3, 4)).tolist()
    steps = [(date(year, month, day), timedelta(seconds=lead)) for day, month, year, lead in rows]
    return pl.DataFrame(steps, ["utc", "lead"], orient="row").cast({"utc": pl.Datetime("us")})
