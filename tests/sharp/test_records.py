from concurrent.futures import ThreadPoolExecutor

import polars as pl
from polars.testing import assert_frame_equal

from flarepipe.sharp.records import KEY, newest_time, read_records, stored_months, write_records
from flarepipe.store import Store


def test_records_come_back_across_months_and_series_never_mix(store, sun):
    assert write_records(store, "definitive", sun.records) == sun.records.height
    assert list(stored_months(store, "definitive")) == ["2024-01", "2024-02"]
    assert_frame_equal(read_records(store, "definitive", sun.start, sun.end), sun.records.sort(KEY))
    assert newest_time(store, "definitive") == sun.records["time"].max()
    assert read_records(store, "nrt", sun.start, sun.end).is_empty()


def test_writing_the_same_records_again_touches_no_file(store, sun):
    write_records(store, "nrt", sun.nrt)
    before = stored_months(store, "nrt")
    assert write_records(store, "nrt", sun.nrt.with_columns(fetched_at=sun.end)) == 0
    assert stored_months(store, "nrt") == before


def test_a_partial_row_changes_only_its_own_columns(store, sun):
    row = sun.records.head(1)
    write_records(store, "definitive", row)
    assert write_records(store, "definitive", row.select(*KEY, USFLUX=1.0)) == 1
    expected = row.with_columns(USFLUX=pl.lit(1.0, pl.Float32))
    assert_frame_equal(read_records(store, "definitive", sun.start, sun.end), expected)


def test_writers_of_one_month_keep_each_others_rows(home, sun):
    records = sun.records.head(3000)
    with ThreadPoolExecutor(4) as pool:
        shares = [records.gather_every(4, offset) for offset in range(4)]
        list(pool.map(lambda share: write_records(Store(home), "definitive", share), shares))
    stored = read_records(Store(home), "definitive", sun.start, sun.end)
    assert_frame_equal(stored, records.sort(KEY))
