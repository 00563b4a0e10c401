import pytest

from flarepipe.errors import StoreError
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.refresh import refresh_catalogue
from flarepipe.times import as_utc


def march(count, numbered):
    return [
        f"2022-03-{n + 1:02d} 10:00,,,C2.0,{12960 if n < numbered else 0}" for n in range(count)
    ]


@pytest.mark.parametrize(
    ("count", "numbered", "trusted"), [(20, 9, False), (20, 10, True), (19, 1, True)]
)
def test_a_busy_month_needs_half_of_its_flares_attributed(load_list, count, numbered, trusted):
    month = load_list(*march(count, numbered)).months.row(0, named=True)
    assert (month["flares_c"], month["trusted"]) == (count, trusted)
    assert month["attributed_share"] == pytest.approx(numbered / count)
    assert ("have a region" in month["reason"]) != trusted


def test_a_period_cuts_flares_and_coverage_but_not_months(store, load_list):
    load_list(*march(31, 31))
    start, end = as_utc("2022-03-02 10:00"), as_utc("2022-03-04 10:00")
    catalogue = load_catalogue(store, "modern", start, end)
    assert catalogue.flares["peak"].dt.day().to_list() == [2, 3]
    assert catalogue.coverage.rows() == [(start, end, 1e-6)]
    assert catalogue.months.rows() == [(as_utc("2022-03-01"), 1.0, 31, 1.0, True, None)]


def test_an_empty_store_covers_nothing(store):
    catalogue = load_catalogue(store, "modern", as_utc("2022-03-02"), as_utc("2022-03-03"))
    assert catalogue.flares.is_empty() and catalogue.coverage.is_empty()
    assert catalogue.months["reason"].to_list() == ["No flare source covers it."]


def test_a_lost_file_is_not_a_quiet_month(store, load_list):
    load_list(*march(3, 3))
    store.flares.delete("2022-03.parquet")
    with pytest.raises(StoreError, match=r"2022-03\.parquet is missing"):
        load_catalogue(store, "modern")
    assert refresh_catalogue(store) == ["2022-03"]
    assert load_catalogue(store, "modern").flares.height == 3


@pytest.mark.parametrize(("count", "trusted"), [(2, True), (3, False)])
def test_a_quiet_month_without_any_region_calls_no_flare_quiet(load_list, count, trusted):
    catalogue = load_list(*(f"2014-03-0{n + 1} 01:00,01:10,01:20,C2.0," for n in range(count)))
    assert catalogue.flares["number_lost"].all()
    assert catalogue.months["trusted"].to_list() == [trusted]
