import tarfile

import polars as pl
import pytest

from flarepipe.errors import InputError
from flarepipe.flares import importing
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.importing import import_flares
from flarepipe.flares.lists import ListOptions
from flarepipe.store import Store
from flarepipe.times import DAY, as_utc

XRA = "1000 +     {}   ////      ////  G15  5   XRA  1-8A      {}    1.3E-02   1990"
MAJOR = pl.col("flux_reported") >= 1e-5


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("order", [1, -1])
def test_the_newer_report_replaces_the_older_in_any_order(store, tmp_path, report_text, order):
    early = report_text(
        XRA.format("0100", "M1.0"), XRA.format("0500", "C1.0"), created="2014 Mar 05 0900"
    )
    paths = (
        write(tmp_path / "a.txt", early),
        write(tmp_path / "b.txt", report_text(XRA.format("0100", "M1.2"))),
    )
    for path in paths[::order]:
        import_flares(store, [path])
    catalogue = load_catalogue(store, "modern")
    assert catalogue.flares["goes_class"].to_list() == ["M1.2"]
    assert catalogue.coverage.rows() == [(as_utc("2014-03-05"), as_utc("2014-03-06"), 0.0)]


def test_reports_in_a_tar_file_cover_only_their_days(store, tmp_path, report_text):
    with tarfile.open(tmp_path / "reports.tgz", "w:gz") as archive:
        archive.add(write(tmp_path / "README", "Saved in March."), "README")
        for day in "03", "05":
            text = report_text(XRA.format("0100", "M1.0"), day=f"2014 03 {day}")
            archive.add(write(tmp_path / day, text), f"2014/201403{day}events.txt")
    assert import_flares(store, [tmp_path / "reports.tgz"]).new == 2
    assert load_catalogue(store, "modern").coverage["start"].dt.day().to_list() == [3, 5]


def test_a_corrected_list_replaces_itself_and_no_other(load_list):
    first, last = "2022-01-01 10:00,,,C1.0,0", "2022-01-03 10:00,,,C3.0,0"
    load_list("2022-01-02 20:00,,,C9.0,0", file="other.csv")
    load_list(first, "2022-01-02 10:00,,,X2.0,0", last)
    assert load_list(first, last).flares["goes_class"].to_list() == ["C1.0", "C9.0", "C3.0"]
    assert (load_list.result.new, load_list.result.merged, load_list.result.replaced) == (0, 2, 1)


@pytest.mark.parametrize("content", [b"", b"PAR1 broken", b"a,b\n1,2\n", b"\x00\x01\x02", None])
def test_one_unreadable_file_leaves_the_store_as_it_was(store, tmp_path, content):
    good, bad = (
        write(tmp_path / "good.csv", "peak,class\n2022-01-01 10:00,C1.0\n"),
        tmp_path / "bad",
    )
    if content is not None:
        bad.write_bytes(content)
    with pytest.raises(InputError, match="bad"):
        import_flares(store, [good, bad])
    assert not (tmp_path / "store").exists()


def test_two_lists_of_one_name_are_not_taken_for_revisions(store, tmp_path):
    paths = [write(tmp_path / n / "f.csv", f"peak,class\n2022-01-01 1{n}:00,C1.0\n") for n in "12"]
    with pytest.raises(InputError, match="--name"):
        import_flares(store, paths, ListOptions(name="mine"))
    assert [import_flares(store, [path]).new for path in paths] == [1, 1]


def test_a_file_over_the_limit_is_refused_unread(store, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(importing.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 200 MB"):
        import_flares(store, [tmp_path / "huge.csv"])


def test_real_reports_lose_no_line_and_agree_with_the_list(store, tmp_path, archive):
    path = archive / "replies/swpc/event_reports_2010-2014.tar.gz"
    with tarfile.open(path) as reports:
        lines = sum(reports.extractfile(member).read().count(b" XRA ") for member in reports)
    (tally,) = import_flares(store, [path]).files
    assert (tally.read, tally.rejected.total()) == (lines, 0)

    listed = Store(str(tmp_path / "listed"))
    import_flares(listed, [archive / "flares/swpc_2010-2014.csv"])
    ours, theirs = (
        load_catalogue(s, "modern")
        .flares.filter(MAJOR)
        .select("start", "peak", "goes_class", "noaa_ar")
        for s in (store, listed)
    )
    assert ours.height == 611 and ours.equals(theirs)


def test_real_2022_needs_the_ssw_list_for_its_regions(store, archive):
    folder = archive / "cycle25-labels"
    import_flares(store, [folder / "hek_swpc_2022.parquet"])
    assert not load_catalogue(store, "modern").months["trusted"].any()

    import_flares(store, [folder / "ssw_2022.csv"])
    catalogue = load_catalogue(store, "modern", as_utc("2022-02-01"), as_utc("2023-01-01"))
    assert catalogue.months["trusted"].all()
    reference = (
        pl.read_csv(folder / "swpc_2022.csv")
        .select("cls", true="noaa_ar", peak=pl.col("peak_time").str.to_datetime(time_zone="UTC"))
        .filter(pl.col("cls").is_in(["M", "X"]), pl.col("true") > 0, pl.col("peak").dt.month() > 1)
    )
    near = reference.join(catalogue.flares.filter(MAJOR), how="cross").filter(
        (pl.col("peak") - pl.col("peak_right")).abs() <= pl.duration(minutes=5)
    )
    assert near.height == near["peak"].n_unique() == reference.height
    assert (near["noaa_ar"] == near["true"]).sum() >= 0.78 * reference.height
    assert (near["noaa_ar"] != near["true"]).sum() <= 0.08 * reference.height


def test_real_2025_has_peaks_after_midnight_on_the_next_day(store, archive):
    result = import_flares(store, [archive / "cycle25-labels/swpc_2025.csv"])
    assert (result.new, result.merged, result.files[0].rejected.total()) == (2809, 2, 0)
    flares = load_catalogue(store, "modern").flares
    assert (flares["start"] <= flares["peak"]).all() and (flares["peak"] <= flares["end"]).all()
    assert as_utc("2025-05-31 00:05") in flares.filter(goes_class="M8.1")["peak"]


@pytest.mark.parametrize(("later_flares", "again"), [(1, slice(2)), (5, slice(1))])
def test_importing_again_under_one_name_loses_no_instalment(store, tmp_path, later_flares, again):
    paths = [tmp_path / "2011.csv", tmp_path / "2012.csv"]
    for path, count in zip(paths, (200, later_flares), strict=True):
        first = as_utc(f"{path.stem}-01-01T01:00")
        lines = (f"{first + n * DAY:%F %R},C1.0,11300" for n in range(count))
        path.write_text("\n".join(["peak,goes_class,noaa_ar", *lines]))
    for files in paths, paths[again]:
        import_flares(store, files, ListOptions(name="swpc"))
    assert load_catalogue(store, "modern").flares.height == 200 + later_flares
