from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.errors import InputError
from flarepipe.flares.events import parse_reports, report_days
from flarepipe.tables import Tally
from flarepipe.times import as_utc

PLAIN = "1000 +     0102   0110      0120  G15  5   XRA  1-8A      M1.5    1.3E-02   1990"


def account(text):
    return report_days(parse_reports(text, "test"), Tally("test"))[0]


def test_every_form_of_an_xra_line(report_text):
    flares = account(
        report_text(
            PLAIN,
            "  20      A0300  U0310     B0320 ////  5   XRA  1-8A      B2.0    1.0E-04       ",
            "1020       0500   0510      0520  SDO  5   XRA  1-8A      C3.0              1991",
            "1025       0600   ////      0601  LEA  C   RSP  025-180   III/1             1991",
            "1030       2340   ////      0004  G15  5   XRA  1-8A      C4.0",
            "1040       2355   0003      0010  G13  5   XRA  1-8A      X1.0    2.0E-01   1992",
        )
    ).flares
    assert [(f.goes_class, f.satellite, f.noaa_ar) for f in flares] == [
        ("M1.5", 15, 11990),
        ("B2.0", None, None),
        ("C3.0", None, 11991),
        ("C4.0", 15, None),
        ("X1.0", 13, 11992),
    ]
    assert (flares[3].peak, flares[3].end) == (None, as_utc("2014-03-06 00:04"))
    assert flares[4].peak == as_utc("2014-03-06 00:03")


@pytest.mark.parametrize(
    ("optical", "position"),
    [
        ("1000   0104   0109   0130  LEA  3   FLA  S12E30    1F      ERU       1990", (-12, -30)),
        ("1000   0204   0209   0230  LEA  3   FLA  S12E30    1F      ERU       1990", (None, None)),
        ("1000   0104   0109   0130  LEA  3   FLA  S12E30    1F      ERU       1991", (None, None)),
    ],
)
def test_a_position_comes_only_from_the_matching_optical_flare(report_text, optical, position):
    (flare,) = account(report_text(PLAIN, optical)).flares
    assert (flare.latitude, flare.longitude) == position


def test_a_day_without_events_is_covered(report_text):
    assert account(report_text()).covered == (as_utc("2014-03-05"), as_utc("2014-03-06"))


def test_an_early_copy_covers_only_the_time_before_it(report_text):
    early = account(report_text(PLAIN, created="2014 Mar 05 1432"))
    assert early.covered == (as_utc("2014-03-05"), as_utc("2014-03-05 14:32"))
    assert early.recheck_at is not None


def test_a_garbled_flare_leaves_its_day_uncovered(report_text):
    day = account(report_text(PLAIN, "1010   09x2   0910   0920  G15  5   XRA  1-8A   X2.0"))
    assert (len(day.flares), day.covered) == (1, None)


@pytest.mark.parametrize("text", ["", "<html>Not found</html>", ":Product: 20140305events.txt\n"])
def test_what_is_no_report_is_refused(text):
    with pytest.raises(InputError):
        parse_reports(text, "test")


def test_a_report_cut_off_after_its_header_is_no_quiet_day(report_text):
    with pytest.raises(InputError, match="cut off"):
        parse_reports(report_text("#"), "test")


def test_a_report_cut_off_in_a_line_is_refused_and_one_without_its_last_break_is_not(report_text):
    whole = report_text(PLAIN, PLAIN).removesuffix("\n")
    assert len(parse_reports(whole, "test")[0].flares) == 2
    with pytest.raises(InputError, match="cut off in line 6"):
        parse_reports(whole[:-40], "test")


@given(st.integers(0, len(PLAIN)), st.integers(0, 5), st.text("0129 /+AUX.", max_size=4))
def test_a_damaged_xra_line_is_never_dropped_in_silence(at, length, noise):
    line = PLAIN[:at] + noise + PLAIN[at + length :]
    text = f":Product: events.txt\n:Created: 2014 Mar 08 0357 UT\n:Date: 2014 03 05\n{line}\n"
    tally = Tally("test")
    with suppress(InputError):
        (day,) = report_days(parse_reports(text, "test"), tally)
        assert len(day.flares) + tally.rejected.total() == ("XRA" in line)


def test_a_report_cut_between_events_covers_the_time_before_its_last(report_text):
    cut = account(report_text(PLAIN, ""))
    assert cut.covered == (as_utc("2014-03-05"), as_utc("2014-03-05 01:02"))
    assert cut.recheck_at is not None


def test_a_blank_line_after_each_joined_report_is_no_cut(report_text):
    joined = report_text(PLAIN, "") + report_text(PLAIN, "", day="2014 03 06")
    assert [report.cut_at for report in parse_reports(joined, "test")] == [None, None]


def test_a_flare_without_a_class_leaves_its_day_uncovered(report_text):
    assert account(report_text(PLAIN.replace("M1.5", "////"))).covered is None


def test_old_reports_can_be_joined_and_need_more_than_their_header():
    head = (
        "Prepared by NOAA\n0502 UT 30 Nov 1997\n\nEDITED EVENTS for 1997 Nov {}\n\nEvent  Begin\n"
    )
    text = f"{head.format(26)}NO EVENT REPORTS.\n{head.format(27)}"
    reports = parse_reports(f"{text}{PLAIN}\n", "test")
    assert [(report.day.day, len(report.flares)) for report in reports] == [(26, 0), (27, 1)]
    with pytest.raises(InputError, match="cut off"):
        parse_reports(text, "test")
