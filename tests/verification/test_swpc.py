import pytest

from flarepipe.errors import InputError
from flarepipe.times import as_utc
from flarepipe.verification.swpc import add_swpc, read_swpc_forecasts


def read(tmp_path, text):
    (path := tmp_path / "swpc.csv").write_text(text)
    return read_swpc_forecasts(path)


@pytest.mark.parametrize(
    "text",
    [
        "date,p_m,p_x\n2014-10-24,0.85,0.01\n",
        "Day 1 forecasts\n\nDate;P_M;P_X\n24.10.2014;0,85;0,01\n",
        "day\tClass M\tClass X\n2014/10/24\t85\t1\n",
        "date,p_m,p_x\n2014-10-24,85%,1%\n",
    ],
)
def test_the_ways_to_save_one_forecast(tmp_path, text):
    assert read(tmp_path, text).rows() == [(as_utc("2014-10-24"), None, 0.85, 0.01)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("2014-10-24,150", "line 2"),
        ("2014-10-23 22:00,0.5", "line 2"),
        ("2014-10-24,0.5\n2014-10-24,0.6", "two different forecasts"),
    ],
)
def test_faults_are_named(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, f"date,p_m\n{rows}\n")


def test_old_forecasts_are_not_scored_on_the_modern_scale(tmp_path):
    swpc = read(tmp_path, "date,p_m\n2014-10-24,0.85\n")
    with pytest.raises(InputError, match="as-reported"):
        add_swpc(swpc.select("issue_time"), swpc, "modern")
