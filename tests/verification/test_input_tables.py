from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flarepipe import folds_by_region, folds_by_year, load_dataset, load_inputs
from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.errors import InputError, NotEnoughDataError
from flarepipe.model.registry import bundled_card
from flarepipe.sharp.records import write_records
from flarepipe.store import Store
from flarepipe.verification.hindcast import backtest
from flarepipe.verification.input_tables import input_batches, write_batches
from flarepipe.verification.outcomes import OBSERVED
from flarepipe.verification.rivals import add_rival, read_predictions
from tests.making import T0, add_flares, hours, patch

#: Regions 13601 and 13602 have no patch, and are known by their flares alone.
FLARES = [
    (-30, "C2.0", 13600),
    (-9, "M1.0", 13601, "N10E30"),
    (-8, "C3.0", 13602, "S10E50"),
    (5, "M2.0", 13600),
    (30, "X1.0", 13601),
]


def filled(store, until=60):
    write_records(store, "definitive", pl.concat([patch(1, -40, until), patch(2, -5, until)]))
    add_flares(store, [flare for flare in FLARES if flare[0] < until], covered=(-3000, until))
    return store


def test_the_keys_find_every_row_of_a_backtest_and_the_outcomes_are_its_own(store, tmp_path):
    ours = backtest(filled(store), bundled_card(), T0, hours(48), every=timedelta(hours=12))
    ours = ours.filter(horizon_hours=24)
    inputs = load_inputs(T0, hours(48), every="12h")
    assert inputs.regions["harpnum"].null_count() >= 2
    cheat = pl.concat(
        table.select(*inputs.keys, p_m=pl.col("observed_m").fill_null(0.5))
        for table in (inputs.regions, inputs.sun)
    )
    cheat.write_csv(path := tmp_path / "mine.csv")
    rows, rival = add_rival(ours, "mine", read_predictions(path))
    assert rows["mine_p_m"].to_list() == rows["observed_m"].fill_null(0.5).to_list()
    assert (rival.unmatched.height, set(rows["mine_p_m"])) == (0, {0, 1})
    has_window = ~np.isnan(inputs.windows).all(axis=(1, 2))
    assert has_window.tolist() == inputs.regions["fallback"].is_null().to_list()


def test_what_came_later_changes_only_the_outcomes(store, tmp_path):
    then = load_inputs(T0, hours(1), home=filled(Store(str(tmp_path / "then")), until=0))
    now = load_inputs(T0, hours(1), home=filled(store))
    np.testing.assert_array_equal(then.windows, now.windows)
    for before, after in (then.regions, now.regions), (then.sun, now.sun):
        assert_frame_equal(before.drop(OBSERVED), after.drop(OBSERVED))
        assert (before["observed_m"].count(), after["observed_m"].max()) == (0, 1)
    assert now.sun["observed_x"].to_list() == [0]
    assert load_inputs(T0, hours(1), horizon_hours=48).sun["observed_x"].to_list() == [1]


def test_the_files_hold_what_the_call_gives(store, tmp_path):
    start = T0 - timedelta(days=62)  # the first batch is of another year, and has no region
    inputs = load_inputs(start, hours(48), home=filled(store))
    write_batches(input_batches(store, start, hours(48), "24h", 24, None), tmp_path / "out")
    regions = pl.read_parquet(tmp_path / "out/regions.parquet")
    assert_frame_equal(regions.drop(inputs.parameters), inputs.regions)
    assert_frame_equal(pl.read_parquet(tmp_path / "out/sun.parquet"), inputs.sun)
    np.testing.assert_array_equal(regions["USFLUX"].to_numpy(), inputs.windows[:, 0])
    with pytest.raises(NotEnoughDataError, match="neither"):
        write_batches(
            input_batches(Store(str(tmp_path / "empty")), T0, hours(1), "1d", 24, None),
            tmp_path / "out",
        )
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "regions.parquet",
        "sun.parquet",
    }
    assert pl.read_parquet(tmp_path / "out/sun.parquet").height == 64


def test_a_datasets_keys_and_history_are_those_of_the_forecast_from_each_window(store):
    sheet = build_dataset(filled(store), DatasetSpec())
    assert "written by flarepipe 0.2" in sheet.markdown()
    data = load_dataset().select(load_dataset().rows["harpnum"] == 1)
    values, _ = data.to_numpy(horizon_hours=24)
    keys, history = data.keys(horizon_hours=24), data.flare_history(horizon_hours=24)
    assert len(values) == keys.height == history.height < len(data)
    inputs = load_inputs(hours(6), hours(9), every="1h")  # around when the M flare is known
    chosen = inputs.regions["harpnum"].eq_missing(1).to_numpy()
    same = keys["issue_time"].is_between(hours(6), hours(8)).to_numpy()
    np.testing.assert_array_equal(values[same], inputs.windows[chosen])
    assert_frame_equal(history.filter(same), inputs.regions.filter(chosen).select(history.columns))
    assert (history.filter(same)["flares_m_count_12h"] > 0).to_list() == [False, True, True]


def three_years():
    """A region every five days that lives for nine. Each third shares its number with the next."""
    return pl.DataFrame(
        {
            "issue_time": T0 + timedelta(days=5 * n + day),
            "horizon_hours": 48,
            "harpnum": n + 1,
            "noaa_ars": [13000 + n - (n % 3 == 1)],
        }
        for n in range(150)
        for day in range(9)
    )


def test_folds_keep_regions_whole_and_years_apart():
    keys = three_years()
    by_region, by_year = folds_by_region(keys, count=4), folds_by_year(keys)
    assert (len(by_region), len(by_year)) == (4, 3)
    for folds in by_region, by_year:
        assert sorted(np.concatenate([test for _, test in folds])) == list(range(keys.height))
        for train, test in folds:
            assert not {*keys[train]["noaa_ars"].list[0]} & {*keys[test]["noaa_ars"].list[0]}

    disk = keys.unique("issue_time").with_columns(
        harpnum=pl.lit(None, pl.Int32), noaa_ars=pl.lit(None, pl.List(pl.Int32))
    )
    day = disk["issue_time"].dt.epoch("d").to_numpy()
    for train, test in folds_by_year(disk):
        assert np.abs(day[train][:, None] - day[test]).min() == 2
    earlier = folds_by_year(disk, earlier_only=True)
    assert [day[test].min() - day[train].max() for train, test in earlier] == [2, 2]
    with pytest.raises(InputError, match="need each row's region"):
        folds_by_region(disk)
    with pytest.raises(InputError, match="two years or more"):
        folds_by_year(keys.head(50))
