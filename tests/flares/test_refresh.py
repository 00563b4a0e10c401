from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.refresh import refresh_catalogue
from flarepipe.sharp.records import write_records
from flarepipe.store import Folder, Store
from flarepipe.times import as_utc

LOCATED = {"header": "peak,class,region,location"}
FLARE = "2022-03-01 01:00,M1.0,0,N10W21"
PLACED = ["noaa_ar", "region_source", "harpnum_definitive", "harpnum_nrt"]


def add_harp(store, series, harpnum, time, longitude=20.0, regions=()):
    record = {"harpnum": harpnum, "time": as_utc(time), "noaa_ars": list(regions)}
    write_records(
        store, series, pl.DataFrame([record | {"latitude": 10.0, "longitude": longitude}])
    )
    refresh_catalogue(store)


@pytest.mark.parametrize("records_first", [True, False])
def test_a_flare_finds_its_harp_in_any_order(store, load_list, records_first):
    if not records_first:
        load_list(FLARE, **LOCATED)
    add_harp(store, "nrt", 7, "2022-02-28 23:00")
    add_harp(store, "nrt", 8, "2022-02-28 23:00", longitude=28.0)
    if records_first:
        load_list(FLARE, **LOCATED)
    assert load_catalogue(store, "modern").flares.select(PLACED).rows() == [(None, None, None, 7)]


@pytest.mark.parametrize(
    ("time", "longitude", "regions", "expected"),
    [
        ("2022-03-01 00:48", 20.0, [12960], (12960, "position", 3, None)),
        ("2022-03-01 00:48", 20.0, [12960, 12961], (None, None, 3, None)),
        ("2022-03-01 00:48", -20.0, [12960], (None, None, None, None)),
        ("2022-03-01 01:12", 20.0, [12960], (None, None, None, None)),
    ],
    ids=["one number", "two numbers", "far away", "seen only later"],
)
def test_what_a_match_gives(store, load_list, time, longitude, regions, expected):
    add_harp(store, "definitive", 3, time, longitude, regions)
    assert load_list(FLARE, **LOCATED).flares.select(PLACED).rows() == [expected]


def test_a_flare_that_peaks_in_the_next_month_is_kept_once(load_list):
    load_list("2022-03-31 23:58,00:00,00:09,M1.0,0", file="a.csv")
    assert load_list("2022-03-31 23:58,23:59,00:09,M1.1,0", file="b.csv").flares.height == 1


def test_only_months_near_a_change_are_merged_again(store, load_list, monkeypatch):
    load_list(*(f"2022-{month:02d}-15 10:00,,,C1.0,0" for month in range(1, 13)))
    assert refresh_catalogue(store) == []
    monkeypatch.setattr("flarepipe.flares.importing.refresh_catalogue", lambda store: [])
    load_list("2022-12-20 10:00,,,C2.0,0", file="more.csv")
    before = store.flares.files()
    assert refresh_catalogue(store) == ["2022-11", "2022-12", "2023-01"]
    assert [n for n, stamp in store.flares.files().items() if stamp != before[n]] == [
        "2022-12.parquet"
    ]


@pytest.mark.parametrize("fatal", ["2022-02.json", "2022-02.parquet", "merged.json"])
def test_a_kill_never_leaves_time_covered_without_its_flares(store, load_list, monkeypatch, fatal):
    lines = "2022-01-15 10:00,,,C1.0,0", "2022-02-15 10:00,,,X1.0,0"
    write_bytes = Folder.write_bytes

    def dying(folder, name, data):
        if name == fatal:
            raise KeyboardInterrupt
        write_bytes(folder, name, data)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Folder, "write_bytes", dying)
        load_list(*lines)
    assert load_catalogue(store, "modern").coverage.is_empty()
    assert load_list(*lines).flares.height == 2


def test_imports_at_once_lose_nothing(home, load_list):
    def load(day):
        load_list(f"2022-01-0{day} 10:00,,,C1.0,0", file=f"{day}.csv", into=Store(home))

    with ThreadPoolExecutor() as pool:
        list(pool.map(load, [1, 2, 3]))
    catalogue = load_catalogue(Store(home), "modern")
    assert catalogue.flares.height == 3
    assert catalogue.coverage.rows() == [(as_utc("2022-01-01"), as_utc("2022-01-04"), 1e-6)]
