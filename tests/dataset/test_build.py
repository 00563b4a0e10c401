import polars as pl
import pytest

from flarepipe import load_dataset
from flarepipe.dataset.build import build_dataset, update_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.errors import InputError, NotEnoughDataError
from flarepipe.flares.importing import import_flares
from flarepipe.flares.lists import ListOptions
from flarepipe.parameters import DEFAULT_PARAMETERS
from flarepipe.settings import Settings
from flarepipe.sharp.importing import import_sharp
from flarepipe.sharp.records import write_records
from flarepipe.store import Folder, Store
from flarepipe.times import as_utc
from tests.making import add_flares, hours, patch

SPEC = DatasetSpec()


def read(store):
    return pl.read_parquet(f"{store.home}/datasets/default/*.parquet").sort("harpnum", "obs_end")


def test_windows_need_48_records_and_run_across_months(store):
    write_records(store, "definitive", patch(1, -20, 10))
    add_flares(store, [(3, "M2.0", 13600)])
    sheet, windows = build_dataset(store, SPEC), read(store)
    assert windows["obs_end"].to_list() == [hours(h) for h in range(-10, 13)]
    assert windows["n_records"].gather([0, -1]).to_list() == [51, 50]
    assert windows.select(DEFAULT_PARAMETERS).dtypes == [pl.Array(pl.Float32, 60)] * 17
    assert "".join(windows["label_12h"]) == "Q" + "M" * 12 + "Q" * 10
    assert sheet.labels[12] == {2024: {"Q": 11, "M": 12}}
    assert (sheet.filled_slots, sheet.too_few_records) == (9 + 4 + 5 + 10, 10)
    assert sheet.fingerprint in store.dataset("default").read("datasheet.md", bytes.decode)


def test_an_update_rewrites_only_what_changed_and_equals_a_fresh_build(store, tmp_path):
    old, new = pl.concat([patch(1, -2000, -1950), patch(2, 100, 130)]), patch(2, 131, 160)
    write_records(store, "definitive", old)
    add_flares(store, [(110, "C1.0", 13600)])
    build_dataset(store, SPEC)
    before = store.dataset("default").files(".parquet")
    build_dataset(store, SPEC)
    assert store.dataset("default").files(".parquet") == before

    fresh = Store(str(tmp_path / "fresh"))
    write_records(fresh, "definitive", old)
    for each in store, fresh:
        write_records(each, "definitive", new)
        add_flares(each, [(110, "C1.0", 13600), (125, "X1.0", 13600)])
    assert build_dataset(store, SPEC) == build_dataset(fresh, SPEC)
    assert read(store).equals(read(fresh))
    after = store.dataset("default").files(".parquet")
    assert [name for name in after if after[name] != before[name]] == ["2024-03.parquet"]


def test_late_and_revised_flares_relabel_their_windows(store):
    write_records(store, "definitive", patch(1, -30, -3))

    def labels():
        build_dataset(store, SPEC)
        return read(store).filter(obs_end=hours(-3))["label_12h"].item()

    assert labels() is None
    add_flares(store, [(2, "C3.0", 13600)])
    assert labels() == "C"
    add_flares(store, [(2, "M3.0", 13600)])
    assert labels() == "M"


def test_a_quiet_month_of_a_list_without_regions_is_unlabelled(store):
    write_records(store, "definitive", patch(1, 0, 30))
    add_flares(store, [(hour, "B2.0" if hour else "M1.0", None) for hour in range(20)])
    assert set(build_dataset(store, SPEC).labels[12][2024]) == {"unknown"}


def test_a_deleted_month_is_refused_and_then_rebuilt(store):
    write_records(store, "definitive", patch(1, -30, 30))
    sheet = build_dataset(store, SPEC)
    store.dataset("default").delete("2024-02.parquet")
    with pytest.raises(NotEnoughDataError, match="lacks some of its windows"):
        load_dataset(home=store)
    assert build_dataset(store, SPEC) == sheet
    assert len(load_dataset(home=store)) == sheet.windows


@pytest.mark.parametrize("writes", range(5))
def test_an_interrupted_update_cannot_be_loaded_and_a_rerun_completes_it(
    store, monkeypatch, writes
):
    write_records(store, "definitive", patch(1, -30, 30))
    wider = DatasetSpec(stride_hours=3)
    expected, windows = build_dataset(store, wider), read(store)
    build_dataset(store, SPEC)
    write, allowed = Folder.write_bytes, iter(range(writes))

    def write_or_die(folder, name, data):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        write(folder, name, data)

    with monkeypatch.context() as dying, pytest.raises(KeyboardInterrupt):
        dying.setattr(Folder, "write_bytes", write_or_die)
        build_dataset(store, wider)
    with pytest.raises(NotEnoughDataError, match="no finished dataset"):
        load_dataset(home=store)
    assert build_dataset(store, wider) == expected
    assert read(store).equals(windows)


def test_new_settings_replace_every_month(store):
    write_records(store, "definitive", patch(1, -30, 30))
    build_dataset(store, SPEC)
    settings = Settings(observation_hours=6, stride_hours=4, parameters="usflux, TOTPOT")
    build_dataset(store, DatasetSpec.from_settings(settings))
    assert load_dataset(home=store).values.shape == (14, 2, 30)


def test_windows_that_lack_a_parameter_are_dropped_and_it_is_named(store):
    write_records(store, "definitive", patch(1, 0, 30, SHRGT45=None))
    build_dataset(store, SPEC)
    with pytest.raises(NotEnoughDataError, match="SHRGT45 23"):
        load_dataset(home=store)


def test_mistakes_are_named(store):
    with pytest.raises(NotEnoughDataError, match="no definitive SHARP records"):
        build_dataset(store, SPEC)
    with pytest.raises(InputError, match="FLUX is not among"):
        update_dataset(store, Settings(parameters="FLUX"), "default")
    with pytest.raises(InputError, match="cannot be a name"):
        build_dataset(store, SPEC, "../elsewhere")


def test_the_real_archive(store, archive):
    import_sharp(store, sorted(archive.glob("sharp/*.parquet")), "definitive")
    import_flares(store, sorted(archive.glob("flares/*.csv")), ListOptions())
    assert 145_000 < build_dataset(store, SPEC).windows < 160_000
    before = pl.col("obs_end").is_between(as_utc("2011-02-14T13:56"), as_utc("2011-02-15T01:56"))
    windows = load_dataset(home=store, where=before & (pl.col("harpnum") == 377))
    assert windows.rows["label_12h"].to_list() == ["X"] * 12
