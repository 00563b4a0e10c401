import numpy as np
import polars as pl
import pytest

from flarepipe import load_dataset, load_inputs
from flarepipe.dataset.build import update_dataset
from flarepipe.errors import InputError
from flarepipe.settings import load_settings
from flarepipe.sharp.importing import import_sharp
from flarepipe.sharp.own import stored_parameters
from flarepipe.sharp.records import SCHEMA, read_records, write_records
from tests.making import T0, add_flares, hours, patch

KEYS = "1,2024.03.01_00:00:00_TAI", "1,2024.03.01_00:12:00_TAI"


def load(store, tmp_path, header, *cells, **options):
    rows = [f"{key},{cell}" for key, cell in zip(KEYS, cells, strict=True)]
    (path := tmp_path / "sharp.csv").write_text("\n".join([f"HARPNUM,T_REC,{header}", *rows, ""]))
    return import_sharp(store, [path], **options)


def values(store, name):
    return read_records(store, "definitive", hours(-1), hours(1), columns=[name])[name].to_list()


def test_further_columns_of_numbers_are_kept_beside_the_records(store, tmp_path):
    header = "USFLUX,Ising energy (erg),note,Unnamed: 0,odd,empty"
    result = load(store, tmp_path, header, '1.5e22,2.5,a,0,"1,234",', '2e22,NaN,b,1,"2,345",')
    assert result.own == {"ISING_ENERGY": 1}
    assert any("ODD is left out" in note for note in result.files[0].notes)
    assert stored_parameters(store, "definitive") == ["ISING_ENERGY"]
    assert values(store, "ISING_ENERGY") == [2.5, None]
    assert store.sharp("definitive").read_frame("2024-03.parquet").schema == SCHEMA
    load(store, tmp_path, "x", "", "7", parameters=["Ising energy"], columns={"ising_energy": "x"})
    assert values(store, "ISING_ENERGY") == [2.5, 7]


def test_of_many_columns_or_without_jsocs_only_those_named_are_kept(store, tmp_path):
    header, cells = ",".join(f"K{n}" for n in range(21)), ",".join("3" * 21)
    with pytest.raises(InputError, match="--parameter"):
        load(store, tmp_path, "K1", "3", "3")
    with pytest.raises(InputError, match="no column for K99"):
        load(store, tmp_path, header, cells, cells, parameters=["k99"])
    assert load(store, tmp_path, header, cells, cells, parameters=["k4"]).own == {"K4": 2}
    assert not store.sharp("definitive").months()
    assert not load(store, tmp_path, f"{header},USFLUX", f"{cells},1", f"{cells},1").own
    assert values(store, "K4") == [3, 3]


def test_an_own_parameter_reaches_datasets_and_inputs_unscreened_but_for_fill_values(
    store, tmp_path
):
    records = patch(1, -30, 0)
    write_records(store, "definitive", records)
    add_flares(store, [(5, "M1.0", 13600)])

    def build(level):
        twist = np.full(records.height, level)  # a constant, which JSOC's would not be let be
        twist[[-10, -5]] = -9999, 1e12
        table = records.select("harpnum", "time", twist=twist, when=T0, USFLUX="USFLUX")
        table.write_parquet(path := tmp_path / "twist.parquet")
        import_sharp(store, [path])
        update_dataset(store, load_settings(), "default", parameters=["default", "twist"])
        data = load_dataset(where=pl.col("obs_end") == T0)
        assert (len(data.parameters), data.parameters[-1]) == (18, "TWIST")
        return data.values[0, -1]

    for level in -2.0, 3.0:  # new values rebuild the dataset
        assert build(level).tolist() == [level] * 55 + [np.float32(1e12)] + [level] * 4
    inputs = load_inputs(hours(2), hours(3), parameters=["twist"])
    np.testing.assert_array_equal(inputs.windows[0, 0], load_dataset().values[-3, -1])

    with pytest.raises(InputError, match=r"TWYST is not among .* TWIST\."):
        update_dataset(store, load_settings(), "default", parameters=["twyst"])
    assert update_dataset(store, load_settings(), "default").spec.parameters[-1] == "TWIST"
