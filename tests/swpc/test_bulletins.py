from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flarepipe.errors import DamagedFileError
from flarepipe.frames import conform
from flarepipe.health import data
from flarepipe.health.report import Health
from flarepipe.swpc import screen
from flarepipe.swpc.bulletins import SCHEMA, read_bulletins, write_bulletins
from flarepipe.times import as_utc

FIRST, DAY = as_utc("2014-01-29T22:00"), timedelta(days=1)


def table(flux, **columns):
    issued = [FIRST + n * DAY for n in range(len(flux))]
    rows = pl.DataFrame({"issued": issued, "radio_flux": flux, **columns}, strict=False)
    return conform(rows, SCHEMA)


@pytest.mark.parametrize(
    ("flux", "kept"),
    [
        ([100, 31, 101, 1234, 99], [100, None, 101, None, 99]),
        ([98, 99, 157, 112], [98, 99, None, 112]),
        ([168, 114, 98], [168, 114, 98]),
        ([80, *[None] * 8, 160], [80, *[None] * 8, 160]),
        ([150] * 6, [150] * 4 + [None] * 2),
        ([68] * 9, [68] * 9),
    ],
)
def test_the_screen_of_the_flux(flux, kept):
    assert screen.screened(table(flux))["radio_flux"].to_list() == kept


def test_the_screen_of_the_probabilities():
    rows = table([None] * 5, p_m_day1=[0.3, 1.5, 0.05, 0, 0.05], p_x_day1=[0, 0.1, 0.5, 0, 0.1])
    kept = [(0.3, 0), (None, 0.1), (None, None), (None, None), (0.05, 0.1)]
    assert screen.screened(rows)["p_m_day1", "p_x_day1"].rows() == kept
    frozen = screen.screened(table([150] * 5, p_m_day1=[0.3] * 5))
    assert frozen["p_m_day1"].to_list() == [0.3] * 4 + [None]


@given(st.lists(st.sampled_from([None, None, None, 31, 70, 110, 110, 170, 260]), max_size=30))
def test_a_bulletin_is_judged_by_its_last_ten_days_alone(flux):
    rows = table([110, *flux])
    middle = rows["issued"][-rows.height // 3]
    near = rows.filter(pl.col("issued").is_between(middle - screen.LOOKS_BACK, middle))
    assert screen.screened(near)[-1].equals(screen.screened(rows).filter(issued=middle))


def test_a_stored_value_gives_way_only_if_impossible_or_replaced(store):
    def write(flux, replace):
        changed = write_bulletins(store, table(flux), replace=replace)
        return changed, read_bulletins(store, FIRST, FIRST + 9 * DAY)["radio_flux"].to_list()

    assert write([100, 1234, None], False) == (3, [100, None, None])
    assert write([105, 101, 102], False) == (2, [100, 101, 102])
    assert write([105, 31, None], True) == (1, [105, 101, 102])


def test_status_names_a_damaged_month_a_wild_value_and_an_old_bulletin(store):
    write_bulletins(store, table([100, 101, 102, 103, 1234], p_m_day1=[0.2] * 5), replace=False)
    store.swpc_forecasts.write_bytes("2014-01.parquet", b"damaged")
    assert read_bulletins(store, FIRST, FIRST + 9 * DAY)["radio_flux"].to_list() == [103, None]
    with pytest.raises(DamagedFileError):
        write_bulletins(store, table([100]), replace=True)

    health = Health(store="", synthetic=False, checked_at=as_utc("2014-02-03T12:00"))
    data._bulletins(health, store, None)
    damaged, old, wild = health.warnings
    assert "2014-01.parquet is damaged" in damaged and "radio_flux 1234" in wild
    assert old == "The store has no usable radio flux from SWPC since 2014-02-01."
    assert health.healthy and health.data["bulletin"].age_hours == 14
