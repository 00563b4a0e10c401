import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.flares.classes import class_flux, class_letter, on_both_scales
from flarepipe.times import as_utc


def flux(text):
    return pl.select(class_flux(pl.lit(text, pl.String))).item()


@pytest.mark.parametrize(
    ("text", "expected"),
    [("M1.0", 1e-5), ("m1", 1e-5), (" C 4,5 ", 4.5e-6), ("X10", 1e-3), ("X17.2", 1.72e-3)],
)
def test_spellings_of_a_class(text, expected):
    assert flux(text) == expected


@pytest.mark.parametrize("text", [None, "", "Q", "1.5", "M-1", "C0.0", "M1.5x", "X100"])
def test_what_is_no_class_has_no_flux(text):
    assert flux(text) is None


@given(st.sampled_from("ABCMX"), st.integers(10, 99))
def test_a_flux_keeps_its_letter(letter, tenths):
    assert pl.select(class_letter(class_flux(pl.lit(f"{letter}{tenths / 10}")))).item() == letter


@pytest.mark.parametrize(
    ("given_flux", "day", "satellite", "true_scale", "expected"),
    [
        (7e-6, "2014-01-01", None, False, (7e-6, 1e-5)),
        (7e-5, "2020-02-01", 15, False, (7e-5, 1e-4)),
        (7e-6, "2018-01-01", 16, False, (7e-6, 7e-6)),
        (7e-6, "2022-01-01", None, False, (7e-6, 7e-6)),
        (1e-5, "2014-01-01", 15, True, (7e-6, 1e-5)),
        (1e-5, "2022-01-01", None, True, (1e-5, 1e-5)),
    ],
)
def test_scales_are_exact_at_boundaries(given_flux, day, satellite, true_scale, expected):
    reported, modern = on_both_scales(
        pl.lit(given_flux),
        time=pl.lit(as_utc(day)),
        satellite=pl.lit(satellite, pl.Int32),
        true_scale=pl.lit(true_scale),
    )
    assert pl.select(a=reported, b=modern).row(0) == expected
