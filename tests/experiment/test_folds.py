from dataclasses import replace
from datetime import timedelta
from itertools import combinations, pairwise

import numpy as np
import polars as pl
import pytest

from flarepipe.dataset.load import load_dataset
from flarepipe.experiment.plan import FULL, SPLITS, TRAIN_SHARE
from flarepipe.experiment.sample import load_population, load_values, make_folds
from flarepipe.store import Store

SHARES = [0.3, 0.5, TRAIN_SHARE, 0.8]


@pytest.fixture(scope="module")
def store(make_dataset, tmp_path_factory):
    return make_dataset(Store(str(tmp_path_factory.mktemp("store"))))


@pytest.fixture(scope="module")
def population(store):
    return load_population(store, "default")


def sides(population, split, seed):
    drawn = population.draw(FULL.model_copy(update={"windows_per_class": 60}), seed)
    folds = make_folds(population, drawn, split, SHARES, seed)
    assert list(folds) == SHARES
    rows = population.rows[drawn].with_row_index()
    return [[rows.filter(m) for m in (f.fitting, f.validation, f.test)] for f in folds.values()]


def test_a_sample_is_balanced_and_its_values_are_those_of_its_rows(store, population):
    # As if the first windows had no label, so that rows and positions in the dataset differ.
    population = replace(population, rows=population.rows[7:])
    plan = FULL.model_copy(update={"windows_per_class": 20})
    draws = [population.draw(plan, seed) for seed in (0, 1)]
    assert not np.array_equal(*draws)
    everything = load_dataset(home=store).values
    for drawn, values in zip(draws, load_values(store, population, draws), strict=True):
        assert len(set(drawn)) == 80
        assert np.bincount(population.targets("multiclass", drawn)).tolist() == [20] * 4
        np.testing.assert_array_equal(values, everything[drawn + 7])


def test_labels_fall_into_the_papers_classes(population):
    population = replace(population, rows=pl.DataFrame({"label": list("QABCMX")}))
    assert population.class_names("multiclass") == ["Q", "BC", "M", "X"]
    assert population.targets("multiclass", np.arange(6)).tolist() == [0, 0, 1, 1, 2, 3]
    assert population.targets("binary", np.arange(6)).tolist() == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("seed", range(3))
def test_sides_are_disjoint_and_hold_every_class(population, split, seed):
    folds = sides(population, split, seed)
    for share, (fitting, validation, test) in zip(SHARES, folds, strict=True):
        for one, other in combinations((fitting, validation, test), 2):
            assert set(one["index"]).isdisjoint(other["index"])
            assert split == "random" or set(one["harpnum"]).isdisjoint(other["harpnum"])
        assert set(fitting["label"]) == set(test["label"]) == set("QCMX")
        assert (len(fitting) + len(validation)) / 240 == pytest.approx(share, abs=0.07)
    # ROCKET is scaled by the windows that every fold trains on.
    trained = [{*fitting["index"], *validation["index"]} for fitting, validation, _ in folds]
    assert set.intersection(*trained) >= set(folds[0][0]["index"])


def test_the_random_split_is_stratified_and_mixes_regions(population):
    fitting, _, test = sides(population, "random", 0)[2]
    assert test["label"].value_counts()["count"].to_list() == [20] * 4
    assert set(fitting["harpnum"]) & set(test["harpnum"])


def test_harps_that_share_a_noaa_region_stay_together(population):
    shared = pl.concat_list((pl.col("harpnum") // 2 + 11000).cast(pl.Int32))
    linked = replace(population, rows=population.rows.with_columns(label_ars=shared))
    for fold in sides(linked, "region", 0):
        for one, other in combinations(fold, 2):
            assert set(one["harpnum"] // 2).isdisjoint(other["harpnum"] // 2)


def test_chronological_labels_end_before_the_next_side_begins(population):
    for fold in sides(population, "chronological", 0):
        for earlier, later in pairwise(fold):
            assert earlier["obs_end"].max() + timedelta(hours=12) <= later["obs_end"].min()


@pytest.mark.parametrize("split", ["region", "chronological"])
def test_a_class_from_one_region_gives_no_fold(population, split):
    one_region = pl.when(label="X").then(3).otherwise("harpnum")
    population = replace(population, rows=population.rows.with_columns(harpnum=one_region))
    assert make_folds(population, population.draw(FULL, 0), split, SHARES, 0) == {}
