import polars as pl
import pytest

from flarepipe.flares.rows import region_number
from flarepipe.sharp.keywords import to_records
from flarepipe.times import as_utc


@pytest.mark.parametrize(
    ("day", "given", "full"),
    [
        ("1975-08-01", "0631", 631),
        ("1986-02-06", "4711", 4711),
        ("1996-07-09", "7978", 7978),
        ("2002-06-20", "9991", 9991),
        ("2002-06-20", "0008", 10008),
        ("2003-01-05", "9999", 9999),
        ("2014-10-24", "2192", 12192),
        ("2027-01-04", "4711", 14711),
        ("2027-01-04", "1158", 11158),
        ("2045-01-01", "9998", 19998),
        ("2045-01-01", "0003", 20003),
        ("2060-01-01", "0003", 20003),
        ("2027-01-04", "20003", 20003),
    ],
)
def test_the_date_completes_a_number_in_flare_lists_and_records_alike(day, given, full):
    assert pl.select(region_number(pl.lit(given), pl.lit(as_utc(day)))).item() == full
    keywords = {"HARPNUM": 1, "T_REC": f"{day} 12:00:00", "NOAA_ARS": ["MISSING", given, None]}
    assert to_records(pl.DataFrame(keywords))["noaa_ars"].to_list() == [[], [full], None]


def test_one_region_in_two_spellings_is_one():
    keywords = {"HARPNUM": [1], "T_REC": "2050-01-01 12:00:00", "NOAA_ARS": "20003,0003,9999"}
    assert to_records(pl.DataFrame(keywords))["noaa_ars"].to_list() == [[19999, 20003]]
