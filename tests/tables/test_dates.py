from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.errors import InputError
from flarepipe.tables import LINE, TimeReader
from flarepipe.tables.dates import time_of_day
from flarepipe.times import as_utc

FORMS = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y/%m/%d %H:%M",
    "%Y.%m.%d_%H:%M:%S_TAI",
    "%d.%m.%Y %H:%M",
    "%d/%m/%Y %H:%M:%S",
    "%m/%d/%Y %I:%M %p",
    "%d-%b-%Y %H:%M:%S.000",
    "%d-%b-%y %H:%M",
    "%B %d, %Y %I:%M %p UTC",
    "%Y%m%d %H%M",
    "%Y%m%dT%H%M%S",
    "%Y%m%d%H%M",
    "%Y-%m-%d_%H-%M-%S",
    "%d.%m.%Y %H.%M",
    "%d %b %Y %H-%M",
]


def read(*values, order=None):
    table = pl.DataFrame({"t": pl.Series(values, dtype=pl.String)}).with_row_index(LINE, 2)
    return TimeReader(order).read(table, ["t"])["t"].to_list()


@given(st.lists(st.integers(0, 7_000_000), max_size=4))
def test_every_spelling_gives_the_same_times(minutes):
    times = [datetime(2010, 1, 25, tzinfo=UTC) + timedelta(minutes=m) for m in (0, *minutes)]
    for form in FORMS:
        assert read(*(time.strftime(form) for time in times)) == times, form


@pytest.mark.parametrize(
    "text", ["2014-10-24T23:41+02:00", "2014-10-24 23:41 UTC+2", "10/24/14 21:41"]
)
def test_zones_and_short_years(text):
    assert read(text) == [as_utc("2014-10-24 21:41")]


@pytest.mark.parametrize(
    "text", [None, "21:41", "Oct 2014", "2014-10", "2014-02-30", "2014-10-24 21:41 CST", "41936.9"]
)
def test_what_is_no_full_date_is_null(text):
    assert read(text) == [None]


@pytest.mark.parametrize("values", [["01/02/2014"], ["13/01/2014", "01/13/2014"], ["15/02/11"]])
def test_an_ambiguous_order_is_refused(values):
    with pytest.raises(InputError, match=r"on line \d is ambiguous"):
        read(*values)


def test_the_order_comes_from_the_user_or_from_other_rows():
    assert read("01/02/2014", order="mdy") == [as_utc("2014-01-02")]
    assert read("01/02/2014", "13/02/2014")[0] == as_utc("2014-02-01")


@given(st.lists(st.text("0129/-.: TZMar+٣", max_size=20), min_size=1, max_size=5))
def test_noise_gives_times_nulls_or_a_refusal(values):
    try:
        assert len(read(*values)) == len(values)
    except InputError as error:
        assert "ambiguous" in str(error)


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("0025", 25),
        ("25", 25),
        ("U1601", 961),
        ("12:05 am", 5),
        ("4:01:00 PM", 961),
        ("0961", None),
    ],
)
def test_times_of_day(text, minutes):
    assert pl.select(time_of_day(pl.lit(text)).dt.total_minutes()).item() == minutes


def test_a_given_order_holds_for_named_months_too():
    assert read("11-Feb-15 01:00", order="ymd") == [as_utc("2011-02-15 01:00")]
