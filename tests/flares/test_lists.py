from datetime import timedelta

import polars as pl
import pytest

from flarepipe import times
from flarepipe.errors import InputError
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.times import as_utc

EXPECTED = (as_utc("2022-03-14 23:50"), as_utc("2022-03-15 00:05"), "M1.5", 12965)
M_LIST = ("2014-03-05 01:00,01:10,01:20,M1.0,11990", "2014-04-20 01:00,01:10,01:20,X1.0,12030")


@pytest.mark.parametrize(
    ("header", "line"),
    [
        (
            "Start Time,Peak Time (UTC),GOES Class,AR number",
            "2022/03/14 23:50,2022-03-14 00:05,m1.5,2965",
        ),
        (
            "event_starttime,event_peaktime,fl_goescls,ar_noaanum",
            "2022-03-14T23:50:00,2022-03-15T00:05:00.000,M1.5,12965",
        ),
        (
            "time,start_time,flare_class,active_region",
            "2022-03-15 00:05,2022-03-14 23:50,M1.5,2965.0",
        ),
        ("date,start,peak,xray_class,noaa_region", "20220314,2350,5,M1.5,AR 12965"),
        ("Date;Begin;Max;Class;Reg#", "14.03.2022;11:50 PM;12:05 AM;M1,5;12.965"),
        (
            "start_time\tpeak_time\tcls\tlabel\tnoaa_ar",
            "14-Mar-2022 23:50\t2022-03-16 00:05\tM\tM1.5\t12965",
        ),
    ],
)
def test_lists_in_common_use(load_list, header, line):
    flares = load_list(line, header=header).flares
    assert flares.select("start", "peak", "goes_class", "noaa_ar").rows() == [EXPECTED]


def test_any_other_column_can_be_mapped(load_list):
    lines = {"header": "Wann,Größe"}
    with pytest.raises(InputError, match=r"no column for start or peak .*--column"):
        load_list("2022-03-14 23:50,M1.5", **lines)
    columns = {"peak": "wann", "goes_class": "Größe"}
    assert load_list("2022-03-14 23:50,M1.5", columns=columns, **lines).flares.height == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("03/04/2022 10:00,,,M1.0,0", "--date-order"),
        ("2022-03-04,,,M1.0,0", "without a time of day"),
        ("10:00,10:10,10:20,M1.0,0", "no column has their date"),
        ("2022-03-04 10:00,,,M,0", "not like M1.5"),
        ("2999-03-04 10:00,,,M1.0,0", "in the future"),
    ],
)
def test_a_list_that_cannot_be_read_names_the_cause(load_list, line, message):
    with pytest.raises(InputError, match=message):
        load_list(line)


def test_a_list_covers_whole_days_down_to_its_weakest_letter(store, load_list):
    days = as_utc("2014-03-05"), as_utc("2014-04-21")
    assert load_list(*M_LIST).coverage.rows() == [(*days, pytest.approx(1e-5 / 0.7))]
    assert load_catalogue(store, "as-reported").coverage.rows() == [(*days, 1e-5)]


def test_the_user_can_say_what_a_list_covers(store, load_list):
    start, end = as_utc("2014-01-01"), as_utc("2014-04-01 12:00")
    assert load_list(*M_LIST, start=start, end=end, min_class="c").flares.height == 2
    assert load_catalogue(store, "as-reported").coverage.rows() == [(start, end, 1e-6)]


def test_a_flare_without_a_usable_date_leaves_the_days_around_it_uncovered(load_list):
    days = "2022-01-01", "2022-01-03", "2022-01-?4", "2022-01-05", "2022-01-09"
    coverage = load_list(*(f"{day} 10:00,,,C1.0,0" for day in days)).coverage
    assert coverage.select(pl.col("start", "end").dt.day()).rows() == [(1, 3), (6, 10)]


def test_a_selection_covers_nothing_and_withdraws_earlier_coverage(load_list):
    load_list(*M_LIST)
    catalogue = load_list(*M_LIST, complete=False)
    assert (catalogue.flares.height, catalogue.coverage.height) == (2, 0)


def test_coverage_stops_at_the_present(load_list, monkeypatch):
    now = as_utc("2014-04-20 09:00")
    monkeypatch.setattr(times, "now", lambda: now)
    assert load_list(*M_LIST, end=now + timedelta(days=9)).coverage["end"].to_list() == [now]


def test_a_missing_year_is_not_a_quiet_one(load_list):
    days = "2022-01-01", "2022-01-28", "2024-06-01"
    coverage = load_list(*(f"{day} 10:00,,,B5.0,0" for day in days)).coverage
    assert (coverage["end"] - coverage["start"]).dt.total_days().to_list() == [28, 1]


def test_a_rejected_flare_leaves_its_day_uncovered(load_list):
    classes = "C1.0", "X?.1", "", "C1.0"
    catalogue = load_list(*(f"2022-01-0{n} 10:00,,,{c},0" for n, c in enumerate(classes, 1)))
    assert catalogue.coverage["start"].dt.day().to_list() == [1, 4]
    assert load_list.result.files[0].reasons() == [
        "1 rejected: the class is not like M1.5 (first at line 3: 'X?.1')",
        "1 rejected: a flare without a class (first at line 4)",
    ]


@pytest.mark.parametrize(
    ("last_column", "scale", "flux"),
    [("note", None, 2e-5), ("note", "modern", 1.4e-5), ("xrsb_irrad", None, 1.4e-5)],
)
def test_a_list_on_the_true_scale_is_not_scaled_twice(load_list, last_column, scale, flux):
    header = f"time,flare_class,{last_column}"
    catalogue = load_list("2014-03-05 01:00,M1.4,1.4e-5", header=header, scale=scale)
    assert catalogue.flares["flux"].to_list() == [flux]


def test_regions_before_2002_keep_four_digits(load_list):
    assert load_list("2000-07-14 10:03,,,X5.7,9077").flares["noaa_ar"].to_list() == [9077]


def daily(first, count, weakest=1.0):
    """A flare a day, of forty classes from C``weakest`` up."""
    days = (as_utc(first) + timedelta(days=n) for n in range(count))
    return [f"{day:%F} 01:00,,,C{weakest + n % 40 / 10:.1f},11990" for n, day in enumerate(days)]


def covered(catalogue):
    return [(f"{start:%F}", f"{end:%F}") for start, end, _ in catalogue.coverage.rows()]


def test_a_correction_withdraws_a_stray_date_and_the_quiet_that_it_claimed(load_list):
    load_list("2011-01-01 01:00,,,C1.0,11990", *daily("2011-10-01", 30))
    corrected = load_list(*daily("2011-10-01", 30))
    assert (covered(corrected), corrected.flares.height) == ([("2011-10-01", "2011-10-31")], 30)
    assert "withdrawn" in load_list.result.files[0].notes[-1]


@pytest.mark.parametrize(("first", "count", "end"), [("02", 30, "11-01"), ("21", 10, "10-31")])
def test_another_instalment_at_the_same_path_keeps_the_earlier_days(load_list, first, count, end):
    load_list(*daily("2011-10-01", 30))
    assert covered(load_list(*daily(f"2011-10-{first}", count))) == [("2011-10-01", f"2011-{end}")]


def test_a_list_that_was_cut_at_c5_does_not_call_weaker_flares_quiet(load_list):
    cut = load_list(*daily("2022-01-01", 100, weakest=5))
    assert cut.coverage["floor_flux"].to_list() == [5e-6]
    whole = load_list(*daily("2022-01-01", 100, weakest=1.3))
    assert whole.coverage["floor_flux"].to_list() == [1e-6]


def test_a_start_years_before_the_first_flare_covers_no_silence(load_list):
    listed = load_list(*daily("2011-02-01", 5), start=as_utc("2001-02-01"))
    assert covered(listed) == [("2011-02-01", "2011-02-06")]


def test_a_list_without_a_known_peak_column_says_so(load_list):
    load_list("2022-03-14 23:50,23:55,M1.5,2965", header="start,Time of maximum,class,region")
    assert "--column peak=NAME" in load_list.result.files[0].notes[2]


def test_an_old_list_that_was_put_on_the_modern_scale_starts_at_c1_4(load_list):
    converted = load_list(*daily("2005-01-01", 100, weakest=1.4), scale="modern")
    assert converted.coverage["floor_flux"].to_list() == [1.4e-6]


@pytest.mark.parametrize("zone", ["CET", "AEST", "Beijing time"])
def test_a_heading_in_another_time_zone_does_not_pass_for_utc(load_list, zone):
    assert load_list("2014-03-05 01:00,M1.0", header="Start (universal time),Class").flares.height
    with pytest.raises(InputError, match="no column for start"):
        load_list("2014-03-05 01:00,M1.0", header=f"Start ({zone}),Class")
