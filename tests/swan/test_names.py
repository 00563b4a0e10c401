from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.errors import InputError
from flarepipe.swan.instances import InstanceName, parse_name

TIMES = "s2010-08-06T06:36:00_e2010-08-06T18:24:00"
NAME = f"M1.0@265:Primary_ar115_{TIMES}.csv"


@given(
    letter=st.sampled_from("QABCMX"),
    tenths=st.integers(10, 280),
    harpnum=st.integers(1, 99_999),
    slot=st.integers(0, 1_000_000),
    colon=st.sampled_from(":_\uf03a"),
    role=st.sampled_from(["Primary", "Secondary"]),
)
def test_both_spellings_say_the_same(letter, tenths, harpnum, slot, colon, role):
    start = datetime(2010, 5, 1, tzinfo=UTC) + timedelta(minutes=12 * slot)
    end = start + timedelta(minutes=708)
    s, e, size = f"{start:%Y-%m-%dT%H:%M:%S}", f"{end:%Y-%m-%dT%H:%M:%S}", tenths / 10
    quiet = letter == "Q"
    names = (
        ("FQ" if quiet else f"{letter}{size}@7:{role}") + f"_ar{harpnum}_s{s}_e{e}.csv",
        ("lab[NF]" if quiet else f"lab[{letter}]{size}@7") + f"_id[{harpnum}]_st[{s}]_et[{e}].csv",
    )
    expected = InstanceName("Q" if quiet else f"{letter}{size}", harpnum, start, end, None)
    assert [parse_name(name.replace(":", colon)) for name in names] == [expected] * 2


@given(st.integers(0, len(NAME) - 1), st.characters())
def test_a_damaged_name_is_refused_or_keeps_the_letter_it_shows(place, character):
    name = NAME[:place] + character + NAME[place + 1 :]
    try:
        assert parse_name(name).goes_class[0] == name[0]
    except InputError as error:
        assert "name" in str(error)


@pytest.mark.parametrize(
    "name", ["115.csv", f"FL_ar115_{TIMES}.csv", NAME.replace("08-06T06", "02-30T06")]
)
def test_a_name_without_a_label_or_a_time_is_refused(name):
    with pytest.raises(InputError):
        parse_name(name)


def test_the_nearest_partition_wins():
    assert parse_name(f"/partition1/partition3_instances.tar.gz/FL/{NAME}").partition == 3
