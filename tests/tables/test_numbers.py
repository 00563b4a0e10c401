import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.errors import InputError
from flarepipe.tables import FAULT, LINE, NumberReader


def read(*values, reader=None):
    table = (
        pl.DataFrame({"n": values}).with_row_index(LINE, 2).with_columns(pl.lit(None).alias(FAULT))
    )
    return (reader or NumberReader()).read(table, ["n"])["n"].to_list()


@given(
    st.lists(st.integers(-(10**9), 10**9), max_size=5), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_any_marks_give_the_same_numbers(thousandths, marks):
    numbers = [0.5, *(n / 1000 for n in thousandths)]
    assert read(*(f"{n:,.3f}".translate(str.maketrans(",.", marks)) for n in numbers)) == numbers


def test_signs_exponents_and_percent():
    assert read("−1,5", "(2,5)", "3,5-", "1.5e+22", "1,5E22", "5 %") == [
        -1.5,
        -2.5,
        -3.5,
        1.5e22,
        1.5e22,
        0.05,
    ]


def test_the_mark_holds_for_later_batches():
    reader = NumberReader()
    assert read("0,5", reader=reader) + read("1,234", reader=reader) == [0.5, 1.234]


@pytest.mark.parametrize(
    ("values", "message"), [(["1,234"], "may mark"), (["0,5", "0.5"], "mixes")]
)
def test_an_ambiguous_mark_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        read(*values)


def test_text_is_missing_and_counted():
    reader = NumberReader()
    assert read("1.5", "MISSING", "about 3", reader=reader) == [1.5, None, None]
    assert "1 (first 'about3' on line 4)" in reader.notes()[0]
