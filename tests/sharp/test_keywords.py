import gzip
import json
import math
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.errors import InputError
from flarepipe.parameters import SHARP_PARAMETERS
from flarepipe.sharp.keywords import to_records
from flarepipe.sharp.records import GOOD_QUALITY, SCHEMA


def parse(**keywords):
    rows = len(next(iter(keywords.values())))
    keys = {"HARPNUM": ["377"] * rows, "T_REC": ["2011.02.15_00:00:00_TAI"] * rows}
    return to_records(pl.DataFrame(keys | keywords))


def test_a_recorded_reply_parses_to_its_values(archive):
    with gzip.open(archive / "replies/jsoc/rs_list_harp3604.json.gz") as file:
        text = {keyword["name"]: keyword["values"] for keyword in json.load(file)["keywords"]}
    records = to_records(pl.DataFrame(text))
    first = records.row(0, named=True)
    assert (first["harpnum"], first["noaa_ars"]) == (3604, [11950])
    assert first["time"] == datetime(2014, 1, 8, 3, 11, 25, tzinfo=UTC)
    assert first["computed_at"] == datetime.fromisoformat(text["DATE"][0])
    assert records["quality"].to_list() == [int(value, 16) for value in text["QUALITY"]]
    for keyword, column in {"LON_FWT": "longitude", **{n: n for n in SHARP_PARAMETERS}}.items():
        expected = [None if value == "MISSING" else float(value) for value in text[keyword]]
        assert records[column].to_list() == pytest.approx(expected, rel=1e-6)


def test_only_the_given_columns_come_back_in_the_stores_types():
    records = parse(USFLUX=["1e22"], CRVAL1=["3"])
    assert records.schema == {name: SCHEMA[name] for name in ("harpnum", "time", "USFLUX")}


def test_anything_but_a_finite_number_is_null():
    words = ["MISSING", "Invalid KeyLink", "nan", "inf", "-Infinity", "1e99", "-2147483648", ""]
    assert parse(TOTPOT=[*words, " 2.5 "])["TOTPOT"].to_list() == [None] * len(words) + [2.5]
    assert parse(TOTPOT=[math.inf, math.nan, 2.5])["TOTPOT"].to_list() == [None, None, 2.5]


@given(st.integers(0, 2**32 - 1))
def test_quality_reads_the_same_in_every_spelling(flags):
    signed = flags - 2**32 * (flags >= 2**31)
    spellings = [f"0x{flags:08x}", f"0x{flags:X}", str(flags), str(signed), f"{flags}.0"]
    assert parse(QUALITY=spellings)["quality"].to_list() == [flags] * 5
    assert parse(QUALITY=[signed])["quality"].item() == flags


def test_the_usual_live_flags_are_good_and_an_eclipse_is_not():
    flags = ["0x00000400", "0x00011C00", "MISSING", "0x00000420", "0x80000000"]
    good = parse(QUALITY=flags).select(GOOD_QUALITY).to_series()
    assert good.to_list() == [True, True, True, False, False]


def test_unnumbered_and_unknown_regions_differ():
    text = ["12191,12187", "2192", "MISSING", "0", None, "Invalid KeyLink"]
    expected = [[12187, 12191], [12192], [], [], None, None]
    assert parse(NOAA_ARS=text)["noaa_ars"].to_list() == expected
    assert parse(NOAA_ARS=[12192.0, math.nan])["noaa_ars"].to_list() == [[12192], None]
    assert parse(NOAA_ARS=[[12192, 12191], []])["noaa_ars"].to_list() == [[12191, 12192], []]


@given(st.text())
def test_no_text_in_a_value_raises_or_gives_a_non_finite_number(text):
    row = parse(QUALITY=[text], NOAA_ARS=[text], DATE=[text], USFLUX=[text]).row(0, named=True)
    assert row["USFLUX"] is None or math.isfinite(row["USFLUX"])
    assert all(0 < region <= 99999 for region in row["noaa_ars"] or [])


@pytest.mark.parametrize(
    "t_rec",
    [
        "2011.02.15_00:00:00_TAI",
        "2011-02-15 00:00:00",
        datetime.fromisoformat("2011-02-15"),
        datetime(2011, 2, 14, 23, 59, 26, tzinfo=UTC),
    ],
)
def test_t_rec_is_tai_unless_it_has_a_zone(t_rec):
    assert parse(T_REC=[t_rec])["time"].item() == datetime(2011, 2, 14, 23, 59, 26, tzinfo=UTC)


@pytest.mark.parametrize(
    ("keyword", "value"),
    [("T_REC", "MISSING"), ("T_REC", "-4712.01.01_12:00:00_TAI"), ("HARPNUM", "3.5")],
)
def test_an_unreadable_key_is_named(keyword, value):
    with pytest.raises(InputError, match=f"{keyword} is '{value}' in record 1"):
        parse(**{keyword: [value]})
