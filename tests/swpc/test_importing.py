from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from flarepipe.cli import app
from flarepipe.errors import InputError
from flarepipe.swpc.bulletins import read_bulletins
from flarepipe.swpc.importing import import_swpc, read_swpc_files
from flarepipe.swpc.products import parse_rsga
from flarepipe.times import as_utc

DAY = timedelta(days=1)


def rsga(day=date(2014, 10, 23), *, dated=None, m="85/80/75", flux="227"):
    return (
        f":Product: RSGA\nSDF Number {day:%j} Issued at 2200Z on {dated or day:%d %b %Y}\n"
        "IA. A flare was\nobserved 30 and 31 December.\n"
        f"III.  Event Probabilities {day + DAY:%d %b}-{day + 3 * DAY:%d %b}\n"
        f"Class M    {m}\nClass X    01/01/01\n"
        f"IV.  Penticton 10.7 cm Flux\nObserved           {day:%d %b} {flux}\n"
    )


def read(tmp_path, text):
    (path := tmp_path / "swpc.txt").write_bytes(text.encode())
    return read_swpc_files([path])


@given(st.dates(date(1996, 1, 1), date(2040, 1, 1)), st.booleans(), st.booleans())
def test_any_day_is_dated_also_when_late_or_in_upper_case(day, late, upper):
    text = rsga(day, dated=day + late * DAY)
    (row,) = parse_rsga(text.upper() if upper else text)
    assert (row["issued"], row["radio_flux"], row["p_m_day3"]) == (as_utc(f"{day}T22"), 227, 0.75)


def test_a_correction_wins_in_a_joined_file_saved_on_windows(tmp_path):
    text = rsga() + rsga(date(2014, 10, 24), flux="N/A") + rsga(m="90/80/75")
    rows = read(tmp_path, "\ufeff" + text.replace("\n", "\r\n"))
    assert rows["p_m_day1", "radio_flux"].rows() == [(0.9, 227), (0.85, None)]


@pytest.mark.parametrize(
    "text",
    [
        "date,p_m,p_x\n2014-10-24,0.85,0.01\n",
        "Day 1 forecasts\n\nDate;P_M;P_X\n24.10.2014;0,85;0,01\n",
        "day\tClass M\tClass X\n2014/10/24\t85\t1\n",
        "date,p_m,p_x\n2014-10-24,85%,1%\n",
        '[{"date": "2014-10-23T00:00:00", "m_class_1_day": 85, "x_class_1_day": 1}]',
        "date,m_class_1_day,x_class_1_day\n2014-10-23,85,1\n",
        rsga(),
    ],
)
def test_the_ways_to_save_one_forecast(tmp_path, text):
    rows = read(tmp_path, text)["issued", "p_c_day1", "p_m_day1", "p_x_day1"].rows()
    assert rows == [(as_utc("2014-10-23T22:00"), None, 0.85, 0.01)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,p_m\n2014-10-24,150\n", "line 2"),
        ("date,p_m\n2014-10-23 22:00,0.5\n", "line 2"),
        ("date,p_m\n2014-10-24,0.5\n2014-10-24,0.6\n", "two different forecasts"),
        (rsga().partition("Class X")[0], "2014-10-23 has no line 'Class X'"),
        (rsga().replace("23 Oct 2014", "32 Oct 2014"), "gives no date"),
        (rsga(date(2200, 1, 1)), "in the future"),
        ('[{"date": "2014', "not whole JSON"),
        ('[{"region": 2192}]', "neither solar_probabilities"),
    ],
)
def test_a_fault_is_named_and_nothing_is_stored(store, tmp_path, text, cause):
    (sound := tmp_path / "sound.txt").write_text(rsga())
    (faulty := tmp_path / "faulty.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        import_swpc(store, [sound, faulty])
    assert not store.swpc_forecasts.files()


def test_the_command_with_the_recorded_products(store, archive):
    names = "sgarf_2026-11-04.txt solar_probabilities_2026-11-04.json f107_cm_flux_2026-07-02.json"
    paths = [archive / "replies/swpc" / name for name in names.split()]
    first, again = (CliRunner().invoke(app, ["import", "swpc", *map(str, paths)]) for _ in range(2))
    rows = read_bulletins(store, as_utc("2026-01-01"), as_utc("2027-01-01"))
    assert f" {rows.height} days are new" in first.stdout and " 0 days are new" in again.stdout
    assert rows.equals(read_swpc_files(paths))
    assert rows.row(-1)[1:] == (111, 0.8, 0.85, 0.85, 0.3, 0.35, 0.35, 0.1, 0.1, 0.1)
    assert rows.filter(issued=as_utc("2026-07-01T22:00"))["radio_flux"].item() == 201


def test_every_year_of_real_bulletins(archive):
    rows = read_swpc_files(sorted(archive.glob("long-record/bulletins/*.tar.gz")))
    assert (rows.height, rows["p_x_day3"].null_count()) == (8016, 0)
    assert rows["radio_flux"].null_count() < 15 and rows["radio_flux"].is_between(60, 300).all()
    flare_enhanced = [as_utc("2005-08-22T22:00"), as_utc("2022-08-28T22:00")]
    assert not rows.filter(pl.col("issued").is_in(flare_enhanced))["radio_flux"].count()
    table = read_swpc_files([archive / "swpc-forecasts/day1_2010-2014.csv"])
    both = table.join(rows, on="issued")
    assert both.height > 1800 and (both["p_m_day1"] == both["p_m_day1_right"]).mean() > 0.998


def test_a_quiet_month_of_ones_is_in_percent(tmp_path):
    rows = read(tmp_path, "date,M (%),X (%)\n2008-07-01,1,1\n2008-07-02,1,0\n")
    assert rows["p_m_day1"].to_list() == [0.01, 0.01]
