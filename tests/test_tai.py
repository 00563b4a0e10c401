from datetime import datetime

import polars as pl
from astropy.time import Time
from astropy.utils import iers
from hypothesis import example, given
from hypothesis import strategies as st

from flarepipe.tai import tai_to_utc, utc_to_tai

at = datetime.fromisoformat


@given(st.datetimes(at("2010-05-01"), at("2026-01-01")).map(lambda t: t.replace(microsecond=0)))
@example(at("2012-07-01T00:00:00"))
@example(at("2017-01-01T00:00:35"))
@example(at("2017-01-01T00:00:37"))
def test_conversion_agrees_with_astropy_and_is_reversible(tai):
    with iers.conf.set_temp("auto_download", False), iers.conf.set_temp("auto_max_age", None):
        expected = Time(tai, scale="tai").utc.datetime
    utc = tai_to_utc(pl.Series([tai]))
    assert utc.item().replace(tzinfo=None) == expected
    assert utc_to_tai(utc).item() == tai
