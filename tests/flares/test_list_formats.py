"""The ways in which published lists vary. tests/cli/user-files has a sample of each."""

import json
from datetime import timedelta

import pytest

from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.importing import import_flares
from flarepipe.times import as_utc

NGDC = "31777960711  2359 0008 0004 N11W11SF                       C 17    GOES 1.0E-03  7978"


def notes(load_list):
    return " ".join(load_list.result.files[0].notes)


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("class", ["9.97e-6", "1e-5", "0.0017"], ["C9.9", "M1.0", "X17.0"]),
        ("class", ["C67", "M 21", "X10"], ["C6.7", "M2.1", "X1.0"]),
        ("class", ["C6", "M2", "X10"], ["C6", "M2", "X10"]),
        ("class,class_value", ["C,6.7", "M,2", "X,10"], ["C6.7", "M2", "X10"]),
        ("class,magnitude", ["C,C6.7", "M,M2.1"], ["C6.7", "M2.1"]),
        ("goes_class,label", ["2.5e-5,M1.7"], ["M1.7"]),
    ],
)
def test_classes(load_list, header, cells, expected):
    lines = (f"2022-01-01 0{n}:00,{cell}" for n, cell in enumerate(cells))
    assert load_list(*lines, header=f"peak,{header}").flares["goes_class"].to_list() == expected


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("lat,lon", "S12,34E"),
        ("lat,NS,lon,EW", "12,South,34,East"),
        ("location", "S12E341F"),
        ("hgs_coord", "POINT(-34 -12)"),
        ("goes_location", "S12E34"),
        ("position,location", "S12E34,nan"),
    ],
)
def test_positions(load_list, header, cells):
    flares = load_list(f"2022-01-01 10:00,M1.0,{cells}", header=f"peak,class,{header}").flares
    assert flares.select("latitude", "longitude").rows() == [(-12, -34)]


def test_carrington_longitudes_are_no_positions(load_list):
    lines = (f"2022-01-01 0{n}:00,M1.0,10,{lon}" for n, lon in enumerate((20, 200, 300)))
    assert load_list(*lines, header="peak,class,lat,lon").flares["longitude"].count() == 0
    assert "no Stonyhurst" in notes(load_list)


def test_six_digit_times_that_lost_their_zeros(load_list):
    lines = (f"2022,1,5,{clock},M1.0" for clock in (1000, 14401, 172801))
    flares = load_list(*lines, header="year,month,day,start,class").flares
    assert flares["start"].dt.strftime("%d %T").to_list() == [
        "05 00:10:00",
        "05 01:44:01",
        "05 17:28:01",
    ]


@pytest.mark.parametrize(
    ("times", "peak"),
    [
        ("20:00,00:00,20:20", "01 20:10"),
        ("03:00,00:00,03:20", "01 03:10"),
        ("11:00,03:00,", "01 11:00"),
        ("20:00,01:00,03:00", "02 01:00"),
        ("20:00,21:30,20:10", "01 21:30"),
    ],
)
def test_a_peak_is_moved_only_to_where_it_can_be(load_list, times, peak):
    flares = load_list(f"2022-01-01 {times},M1.0,0").flares
    assert f"{flares['peak'].item():%d %R}" == peak


def test_a_row_without_a_class_that_is_no_other_flare_spoils_nothing(load_list):
    lines = "10:00,M1.0,SWPC", "10:00,,SWPC", "15:00,,Flare Detective"
    listed = load_list(*(f"2022-01-01 {line}" for line in lines), header="peak,class,frm_name")
    assert listed.coverage.height == 1


@pytest.mark.parametrize(
    ("length", "regions"), [(85, [7978, 7978]), (83, [7978, None]), (62, [7978])]
)
def test_a_cut_line_of_ngdcs_gives_no_wrong_value(load_list, length, regions):
    listed = load_list(NGDC.replace("0711", "0712")[:length], header=NGDC)
    assert listed.flares["noaa_ar"].to_list() == regions
    assert set(listed.flares["goes_class"]) == {"C1.7"}
    assert listed.coverage["end"].to_list() == [as_utc("1996-07-11") + timedelta(len(regions))]


def every(hours, count, goes_class="C5.0"):
    start = as_utc("2022-01-01")
    return [f"{start + timedelta(hours=hours * n):%F %R},,,{goes_class},0" for n in range(count)]


def test_a_list_far_thinner_than_another_source_covers_nothing(load_list):
    whole = load_list(*every(6, 40), file="whole.csv").coverage
    assert load_list(*every(30, 20)).coverage.equals(whole)
    assert "lacks 32 of 40 flares" in notes(load_list)
    assert not load_list(*every(30, 20), complete=True).coverage.equals(whole)


def test_a_list_of_the_stronger_flares_is_no_selection(load_list):
    load_list(*every(6, 40), file="whole.csv")
    load_list(*every(30, 20, "M1.0"))
    assert "It covers 2022-01-01 00:00 to 2022-01-25" in notes(load_list)


def test_a_few_c_flares_among_many_m_flares_prove_no_day_free_of_c_flares(load_list):
    lines = *every(100, 20, "M1.0"), "2022-01-02 12:00,,,C5.0,0"
    assert load_list(*lines).coverage.is_empty()
    assert load_list(*lines, min_class="M").coverage["floor_flux"].to_list() == [1e-5]


def test_a_feed_covers_no_time_before_its_first_flare_or_after_its_last(load_list):
    feed = [
        {"begin_time": f"2022-01-{day}T10:00Z", "max_time": peak, "max_class": size}
        | {"begin_class": "B1.0"}
        for day, peak, size in (("01", "2022-01-01T10:05Z", "C1.0"), ("02", "Unk", "C1.0"))
    ]
    coverage = load_list(header=json.dumps(feed)).coverage
    assert coverage.rows() == [(as_utc("2022-01-01 10:00"), as_utc("2022-01-02 10:00"), 1e-6)]


def test_real_feeds_and_replies(store, archive):
    feed = archive / "replies/swpc/edited_events_2026-07-01.json.gz"
    (tally,) = import_flares(store, [feed]).files
    assert (tally.read, tally.rejected.total()) == (276, 0)
    assert load_catalogue(store, "modern").flares["latitude"].count() == 97
    assert import_flares(store, [archive / "replies/hek/2011-08-09.json"]).files[0].read == 19
    flares = load_catalogue(store, "modern").flares
    assert flares.filter(goes_class="X6.9")["noaa_ar"].to_list() == [11263]
