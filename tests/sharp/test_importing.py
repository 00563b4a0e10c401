import polars as pl
import pytest

from flarepipe.errors import InputError
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.importing import import_flares
from flarepipe.sharp.importing import import_sharp
from flarepipe.sharp.records import read_records
from flarepipe.store import Store
from flarepipe.times import as_utc

EVER = as_utc("2011-01-01"), as_utc("2011-04-01")
HEADER = "HARPNUM,T_REC,NOAA_ARS,USFLUX"
T_REC = "2011.02.15_00:12:00_TAI"


@pytest.fixture
def load(store, tmp_path):
    def load(*lines, name="sharp.csv", **options):
        (tmp_path / name).write_text("\n".join([*lines, ""]))
        load.result = import_sharp(store, [tmp_path / name], **options)
        return read_records(store, load.result.series[0], *EVER)

    return load


@pytest.mark.parametrize(
    "lines",
    [
        (HEADER, f'377,{T_REC},"11158,11160",1.5e22'),
        (
            "My export",
            "harp;Time;noaa_ars;usflux (Mx)",
            "377,0;15.02.2011 00:12;11158,11160;1,5E+22",
        ),
        (HEADER, "377,2011-02-15T00:11:26Z,1158 1160,1.5e22"),
        (HEADER, "377,2/15/2011 12:11 AM,11158;11160,1.5e22"),
    ],
)
def test_variants_give_the_same_record(load, lines):
    assert load(*lines)[["harpnum", "time", "noaa_ars", "USFLUX"]].rows() == [
        (377, as_utc("2011-02-15 00:11:26"), [11158, 11160], pytest.approx(1.5e22))
    ]


def test_a_region_list_that_lost_a_digit_is_unknown(load):
    assert load(HEADER, f'377,{T_REC},"11158,1116",1')["noaa_ars"].to_list() == [None]


def test_a_partial_export_adds_columns_and_erases_none(load):
    load(HEADER, f"377,{T_REC},11158,2")
    records = load("HARPNUM,T_REC,TOTBSQ,USFLUX", f"377,{T_REC},3,Invalid KeyLink")
    assert records[["noaa_ars", "USFLUX", "TOTBSQ"]].rows() == [([11158], 2, 3)]


def test_a_blank_region_list_is_unknown_unless_noaa_ar_says_there_is_none(load):
    rows = f"1,{T_REC},,1,", f"2,{T_REC},MISSING,1,", f"3,{T_REC},,1,0", f"4,{T_REC},,1,11158"
    assert load(f"{HEADER},NOAA_AR", *rows)["noaa_ars"].to_list() == [None, [], [], None]
    assert "the regions of 2 rows" in load.result.files[0].notes[-1]


def test_a_blank_erases_neither_a_stored_value_nor_an_earlier_rows(load):
    header = f"{HEADER},MEANGAM"
    load(header, f"377,{T_REC},11158,2,5", f"377,{T_REC},,3,")
    records = load(header, f"377,{T_REC},,4,")
    assert records[["noaa_ars", "USFLUX", "MEANGAM"]].rows() == [([11158], 4, 5)]


def test_the_best_matching_region_never_replaces_a_list_nor_passes_for_several(load):
    load(HEADER, f'1,{T_REC},"11158,11160",1')
    rows = f"1,{T_REC},11158,,1", f"2,{T_REC},11161,1,1", f"3,{T_REC},11162,2,1"
    records = load("HARPNUM,T_REC,NOAA_AR,NOAA_NUM,USFLUX", *rows)
    assert records["noaa_ars"].to_list() == [[11158, 11160], [11161], None]
    assert any("NOAA_AR names one region" in note for note in load.result.files[0].notes)


def test_unreadable_quality_does_not_pass_for_good(load):
    spellings = "0x00020000", "131,072", "131 072", "131072,0", "131.072,00", "", "-2.15E+09"
    rows = (f'{harp},{T_REC},0,1,"{text}"' for harp, text in enumerate(spellings, 1))
    assert load(f"{HEADER},QUALITY", *rows)["quality"].to_list() == [0x20000] * 5 + [None]
    assert "QUALITY is not like" in load.result.files[0].reasons()[0]


def test_rows_are_counted_and_rejections_explained(load):
    good = [f"{harp},{T_REC},MISSING,1" for harp in (1, 2, 2)]
    assert load(HEADER, *good, "3,2011-02-15 00:05,0,1", f"x,{T_REC},0,1").height == 2
    assert (load.result.stored, load.result.merged) == (2, 1)
    assert [reason.partition(" (")[0] for reason in load.result.files[0].reasons()] == [
        "1 rejected: T_REC is not on a 12-minute slot",
        "1 rejected: HARPNUM is not a number such as 377",
    ]


def test_a_file_named_nrt_never_joins_the_definitive_series_by_default(store, load):
    lines = HEADER, f"377,{T_REC},0,1"
    with pytest.raises(InputError, match="--nrt"):
        load(*lines, name="hmi.sharp_cea_720s_nrt.csv")
    assert load(*lines, name="hmi.sharp_cea_720s_nrt.csv", series="nrt").height == 1
    assert not store.sharp("definitive").files()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"HARPNUM,T_REC,FLUX\n1,{T_REC},1\n", "no SHARP parameter"),
        (f"{HEADER}\n1,2011-02-15,0,1\n", "without a time of day"),
        (f"T_REC,USFLUX\n{T_REC},1\n", "no column for HARPNUM"),
    ],
)
def test_one_unreadable_file_leaves_the_store_as_it_was(store, tmp_path, text, message):
    (tmp_path / "good.csv").write_text(f"{HEADER}\n377,{T_REC},0,1\n")
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.csv: .*{message}"):
        import_sharp(store, [tmp_path / "good.csv", tmp_path / "bad.csv"])
    assert not (tmp_path / "store").exists()


def test_a_store_file_imports_into_another_store(store, tmp_path, load):
    records = load(f"{HEADER},QUALITY,LAT_FWT", f'377,{T_REC},"11158,11160",1,0x00010400,-20.5')
    other = Store(str(tmp_path / "other"))
    import_sharp(other, list((tmp_path / "store/sharp/definitive").iterdir()))
    assert read_records(other, "definitive", *EVER).equals(records)


def test_the_real_live_week(store, archive):
    folder = archive / "live-week-2026"
    assert import_sharp(store, list(folder.glob("*.csv")), "nrt").stored == 9051
    import_flares(store, sorted(folder.glob("*events.txt")))
    records = read_records(store, "nrt", as_utc("2026-04-15"), as_utc("2026-04-23"))
    regions = records.filter(harpnum=13471)["noaa_ars"].to_list()
    assert (regions[0], regions[-1]) == ([], [14420])
    catalogue = load_catalogue(store, "modern")
    assert catalogue.coverage.rows() == [(as_utc("2026-04-16"), as_utc("2026-04-24"), 0.0)]
    assert catalogue.flares.filter(pl.col("harpnum_nrt").is_not_null()).height == 1


def test_record_names_give_the_series_and_the_keys(store, load):
    lines = "query,USFLUX", *(f"hmi.sharp_720s{s}[7][{T_REC}],1" for s in ("", "_nrt"))
    with pytest.raises(InputError, match="Leave out --definitive"):
        load(*lines, series="definitive")
    load(*lines)
    for series in "definitive", "nrt":
        assert read_records(store, series, *EVER)["harpnum"].to_list() == [7]


@pytest.mark.parametrize("column", ["NOAA_ARS", "NOAA_AR"])
def test_rows_for_each_region_are_joined_within_a_file_only(store, tmp_path, column):
    files = {"a": [(1, 11160), (2, 0), (1, 11158), (2, 0), (3, ""), (4, 11150)], "b": [(4, 11151)]}
    for name, rows in files.items():
        lines = (f"{harp},{T_REC},{region},1\n" for harp, region in rows)
        (tmp_path / name).write_text(f"HARPNUM,T_REC,{column},USFLUX\n{''.join(lines)}")
    import_sharp(store, [tmp_path / name for name in files])
    regions = read_records(store, "definitive", *EVER)["noaa_ars"].to_list()
    assert regions == [[11158, 11160], [], None, [11151]]


def test_a_harp_from_a_files_name_is_its_only_number(load):
    lines = "T_REC,USFLUX", f"{T_REC},1"
    assert load(*lines, name="sharp_720s_377.csv", harp_from_name=True)["harpnum"].item() == 377
    with pytest.raises(InputError, match="one number"):
        load(*lines, name="377_2011.csv", harp_from_name=True)


def test_a_corrected_best_matching_region_replaces_the_earlier_one(load):
    for number, stored in (0, []), (11158, [11158]), (11159, [11159]), (0, [11159]):
        records = load("HARPNUM,T_REC,NOAA_AR,USFLUX", f"377,{T_REC},{number},1e22")
        assert records["noaa_ars"].to_list() == [stored]


def test_a_file_of_another_stores_live_folder_is_not_taken_for_definitive(load, tmp_path):
    (tmp_path / "nrt").mkdir()
    with pytest.raises(InputError, match="near real time"):
        load(HEADER, f"377,{T_REC},11158,1e22", name="nrt/2011-02.csv")
