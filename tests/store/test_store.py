import errno
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import polars as pl
import pytest

from flarepipe.errors import InputError, StoreError
from flarepipe.store import FORMAT_VERSION, Store


def test_files_are_written_listed_stamped_and_deleted(home):
    store = Store(home)
    assert store.flares.files() == {}
    assert store.flares.read_frame("a.parquet") is None
    store.flares.write_frame("a.parquet", pl.DataFrame({"x": [1]}))
    store.model("m1").write_json("card.json", {"seed": 1})
    other = Store(home)
    before = other.flares.files(".parquet")
    assert list(before) == ["a.parquet"]
    assert other.models.folders() == ["m1"]
    assert other.flares.location("a.parquet") == f"{home}/flares/a.parquet"

    store.flares.write_frame("a.parquet", pl.DataFrame({"x": [2, 3]}))
    assert other.flares.files() != before
    assert other.flares.read_frame("a.parquet")["x"].to_list() == [2, 3]
    store.flares.delete("a.parquet")
    assert other.flares.files() == {}


def test_a_damaged_file_is_named(home):
    store = Store(home)
    store.flares.write_frame("a.parquet", pl.DataFrame({"x": range(1000)}))
    whole = store.flares.read("a.parquet", bytes)
    for damaged in b"", whole[:-20], whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]:
        store.flares.write_bytes("a.parquet", damaged)
        with pytest.raises(StoreError, match=f"{home}/flares/a.parquet is damaged"):
            store.flares.read_frame("a.parquet")


def test_the_endings_of_files_are_read(home):
    site = Store(home).site
    for name, data in ("long", b"abcdef"), ("short", b"ab"), ("empty", b""):
        site.write_bytes(name, data)
    long, short, empty, absent = site.endings(["long", "short", "empty", "absent"], 4)
    assert (long, short, absent) == (b"cdef", b"ab", None) and not empty


def test_a_newer_format_is_refused_untouched(tmp_path):
    marker = tmp_path / "store.json"
    marker.write_text(json.dumps({"format": FORMAT_VERSION + 1}))
    with pytest.raises(StoreError, match="Upgrade flarepipe"):
        Store(str(tmp_path))
    assert list(tmp_path.iterdir()) == [marker]


def test_a_full_disk_is_named_and_the_old_file_stays(store, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    store.site.write_json("latest.json", 1)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StoreError, match=r"site/latest\.json: No space left on device"):
        store.site.write_json("latest.json", 2)
    assert store.site.read_json("latest.json") == 1
    assert list(Path(store.home, ".partial").iterdir()) == []


def test_a_reader_never_sees_half_a_file(store):
    versions = [bytes([n]) * 500_000 for n in range(20)]
    writer = threading.Thread(target=lambda: [store.site.write_bytes("f", v) for v in versions])
    seen = set()
    writer.start()
    while writer.is_alive():
        seen.add(store.site.read("f", bytes))
    assert seen <= {None, *versions}
    assert store.site.read("f", bytes) == versions[-1]


def test_a_killed_holder_does_not_keep_its_lock(store):
    program = (
        "import sys; from flarepipe.store import Store\n"
        "with Store(sys.argv[1]).lock('x'): print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    entered = threading.Event()

    def wait():
        with store.lock("x"):
            entered.set()

    with subprocess.Popen([sys.executable, "-c", program, store.home], **pipes) as holder:
        holder.stdout.readline()
        threading.Thread(target=wait, daemon=True).start()
        assert not entered.wait(0.2)
        holder.kill()
    assert entered.wait(30)


@pytest.mark.parametrize("name", ["../up", "a/b", "", ".hidden"])
def test_a_name_cannot_leave_its_folder(store, name):
    with pytest.raises(InputError):
        store.dataset(name)
