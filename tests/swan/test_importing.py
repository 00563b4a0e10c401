import io
import tarfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.load import load_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.errors import InputError
from flarepipe.sharp.fetch import fetch_sharp
from flarepipe.store import Store
from flarepipe.swan import instances
from flarepipe.swan.importing import import_instances
from flarepipe.swan.instances import PARAMETERS, parse_instance, parse_name
from tests.processes import flarepipe

START = datetime(2010, 8, 6, 6, 36, tzinfo=UTC)


def name(label="M1.0@265:Primary", harpnum=115):
    return f"{label}_ar{harpnum}_s2010-08-06T06:36:00_e2010-08-06T18:24:00.csv"


def content(*, offset=0, blank=(), steps=range(60)):
    """Parameter p at step s is 100 p + s + offset. The columns are in reverse order."""
    lines = ["\t".join(["Timestamp", *PARAMETERS[::-1], "NOAA_AR", "BFLARE_label"])]
    for step in steps:
        cells = ["" if step in blank else str(100 * p + step + offset) for p in range(24)]
        time = f"{START + timedelta(minutes=12 * step):%Y-%m-%d %H:%M:%S}"
        lines.append("\t".join([time, *cells[::-1], "11093", "None"]))
    return ("\n".join(lines) + "\n").encode()


def write_folder(root, files):
    for path, data in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data)
    return root


def write_tar(path, files):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for member, data in files.items():
            info = tarfile.TarInfo(member)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def snapshot(store):
    files = (file for file in Path(store.home).rglob("*") if ".locks" not in file.parts)
    return {file: file.read_bytes() for file in files if file.is_file()}


FILES = {
    f"partition1/FL/{name()}": content(),
    f"partition1/NF/{name('FQ', 116)}": content(offset=1),
    f"partition2/NF/{name('B9.9@3:Secondary', 117)}": content(offset=2),
    f"partition2/NF/._{name('FQ', 118)}": b"\0\5",
    "README.txt": b"no instance",
}


def test_the_real_instances_import_with_their_labels(archive, store):
    path = archive / "swan-sf" / "instances.tar.gz"
    result = flarepipe("import", "swan-sf", str(path))
    assert (result.returncode, result.stderr) == (0, "")
    dataset = load_dataset("swan-sf")
    assert sorted(dataset.rows["label_24h"]) == list("BBBCCCMMMMQQ")
    with tarfile.open(path) as bundle:
        for member in bundle:
            end = datetime.fromisoformat(member.name[-24:-5]).replace(tzinfo=UTC)
            index = dataset.rows["obs_end"].index_of(end)
            label, harpnum = dataset.rows.select("label_24h", "harpnum").row(index)
            assert member.name.startswith(f"lab[{label.replace('Q', 'NF')}]")
            assert f"id[{harpnum}]" in member.name
            table = pl.read_csv(bundle.extractfile(member).read(), separator="\t", null_values="NA")
            expected = table.select(pl.col(PARAMETERS).cast(pl.Float32)).to_numpy().T
            known = np.isfinite(expected)
            np.testing.assert_array_equal(dataset.values[index][known], expected[known])
    assert np.isfinite(dataset.values).all()


def test_folders_and_tar_files_give_one_dataset_with_partitions(home, tmp_path, monkeypatch):
    monkeypatch.setattr(instances, "BATCH_VALUES", 2 * 24 * 60)
    store = Store(home)
    folder = write_folder(tmp_path / "swan", FILES)
    (folder / "loop").symlink_to(folder)
    sheet, notes = import_instances(store, [folder], "a")
    backwards = write_tar(tmp_path / "swan.tar.gz", dict(reversed(FILES.items())))
    assert import_instances(store, [backwards], "b")[0].fingerprint == sheet.fingerprint
    assert "Instances by partition. 1: 2; 2: 1" in notes
    assert sheet.labels == {24: {2010: {"B": 1, "M": 1, "Q": 1}}}

    dataset = load_dataset("a", home=store)
    columns = "harpnum", "partition", "label_24h", "peak_flux_24h", "label_ars"
    assert dataset.rows.select(columns).rows() == [
        (115, 1, "M", 1e-5, [11093]),
        (116, 1, "Q", 0, [11093]),
        (117, 2, "B", 9.9e-7, [11093]),
    ]
    offset, parameter, step = np.indices((3, 24, 60))
    step[0, :, 0] = 1  # its USFLUX is 0, so that record is unmeasured and the next stands in
    np.testing.assert_array_equal(dataset.values, 100 * parameter + step + offset)
    assert dataset.to_numpy(horizon_hours=24)[1].tolist() == [4, 0, 2]


def test_gaps_are_filled_from_inside_and_thin_instances_are_counted(store, tmp_path):
    files = {
        name(harpnum=1): content(blank=[0, 30], steps=range(59)),
        name(harpnum=2): content(offset=5000),
        name("X2.0@1:Primary", 3): content(blank=range(13)),
    }
    sheet, notes = import_instances(store, [write_folder(tmp_path / "swan", files)])
    dataset = load_dataset("swan-sf")
    assert dataset.values[0, 0].tolist() == [1, *range(1, 59), 58]
    assert dataset.rows["n_records"].to_list() == [57, 60]
    assert (sheet.windows, sheet.filled_slots, sheet.missing_parameter) == (2, 3, 1)
    assert notes[-1].endswith("By label, X: 1")


def test_packed_files_that_are_not_opened_are_counted(store, tmp_path):
    folder = write_folder(tmp_path / "swan", {name(): content(), "partition2.zip": b"PK"})
    write_tar(folder / "all.tar", {"partition3.tar.gz": b""})
    assert import_instances(store, [folder])[1][-2:] == [
        f"Skipped as a {suffix} file, which must be unpacked first: 1" for suffix in (".gz", ".zip")
    ]


def test_a_copy_under_the_other_spelling_is_skipped(store, tmp_path):
    other = "lab[M]1.0@265_id[115]_st[2010-08-06T06:36:00]_et[2010-08-06T18:24:00].csv"
    folder = write_folder(tmp_path / "swan", {name(): content(), other: content()})
    sheet, notes = import_instances(store, [folder])
    assert (sheet.windows, notes[-1]) == (1, "Skipped as a copy of another: 1")


@pytest.mark.parametrize(
    ("file", "data", "message"),
    [
        ("notes.csv", content(), "not named like"),
        (name("FQ", 9), b"", "no rows"),
        (name("FQ", 9), content()[:-40], "line 61 has"),
        (name("FQ", 9), content().replace(b"TOTUSJH", b"OTHER"), "no column for TOTUSJH"),
        (name("FQ", 9), content().replace(b"\t101\t", b"\t1,5\t"), "line 3.*1,5"),
        (name("FQ", 9), content(steps=range(1, 61)), "time on line 61"),
        (name("FQ", 9), content(steps=[0, 1, 1]), "time on line 4"),
        (name("FQ", 9), content() * 200, "over the limit"),
        (name("FQ", 115), content(), "different label"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_and_leaves_the_store_as_it_was(store, tmp_path, file, data, message):
    import_instances(store, [write_folder(tmp_path / "good", FILES)])
    before = snapshot(store)
    bad = write_tar(tmp_path / "bad.tar", FILES | {f"partition1/{file}": data})
    with pytest.raises(InputError, match=rf"bad\.tar.*{message}"):
        import_instances(store, [bad], replace=True)
    assert snapshot(store) == before


def test_a_cut_or_damaged_tar_file_is_refused(store, tmp_path):
    plain, packed = (write_tar(tmp_path / file, FILES) for file in ("a.tar", "a.tar.gz"))
    with tarfile.open(plain) as archive:
        second = archive.getmembers()[1].offset
    whole, zipped = plain.read_bytes(), packed.read_bytes()
    for data in (
        whole[:second],
        whole[: second + 100],
        whole[: second + 3000],
        whole[:second] + b"?" + whole[second + 1 :],
        zipped[: len(zipped) // 2],
        zipped[:-8] + bytes(8),
    ):
        plain.write_bytes(data)
        with pytest.raises(InputError, match=r"a\.tar"):
            import_instances(store, [plain])
    assert not Path(store.home).exists()


def test_paths_without_instances_are_refused(store, tmp_path):
    folder = write_folder(tmp_path / "empty", {"README.txt": b"text"})
    for path, message in (
        (folder, "holds no SWAN-SF instances"),
        (folder / "README.txt", "not a folder, a tar file"),
        (folder / "absent", "No such file"),
    ):
        with pytest.raises(InputError, match=message):
            import_instances(store, [path])


def test_an_earlier_import_is_replaced_only_on_request(store, tmp_path, monkeypatch):
    monkeypatch.setattr(instances, "BATCH_VALUES", 24 * 60)
    folder = write_folder(tmp_path / "swan", FILES)
    assert import_instances(store, [folder]) == import_instances(store, [folder])
    with pytest.raises(InputError, match="--replace"):
        import_instances(store, [folder / "partition2"])
    assert len(load_dataset("swan-sf")) == 3
    import_instances(store, [folder / "partition2"], replace=True)
    assert load_dataset("swan-sf").rows["partition"].to_list() == [2]


def test_built_and_imported_datasets_never_overwrite_each_other(store, replay, sun, tmp_path):
    fetch_sharp(store, replay.settings(), sun.start, sun.start + timedelta(days=1), "definitive")
    build_dataset(store, DatasetSpec())
    folder = write_folder(tmp_path / "swan", FILES)
    import_instances(store, [folder])
    before = snapshot(store)
    with pytest.raises(InputError, match="was built"):
        import_instances(store, [folder], "default", replace=True)
    with pytest.raises(InputError, match="was imported"):
        build_dataset(store, DatasetSpec(), "swan-sf")
    assert snapshot(store) == before


@given(st.integers(0, len(content())), st.integers(0, 30), st.text(max_size=5))
def test_damage_is_refused_or_stays_within_its_lines(place, length, text):
    whole = content()
    expected = parse_instance(parse_name(name()), whole).values
    try:
        damaged = whole[:place] + text.encode() + whole[place + length :]
        values = parse_instance(parse_name(name()), damaged).values
    except InputError:
        return
    assert (values != expected).any(axis=0).sum() <= 2
