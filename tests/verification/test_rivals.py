from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from flarepipe.errors import InputError
from flarepipe.forecast.schema import SCHEMA
from flarepipe.frames import conform
from flarepipe.verification.printing import print_summary, print_tables
from flarepipe.verification.report import score_forecasts
from flarepipe.verification.rivals import add_rival, check_names, read_predictions
from flarepipe.verification.sample import BASELINES
from tests.making import T0

HEADER = "issue_time,horizon_hours,scope,harpnum,p_m\n"


def read(tmp_path, text):
    (path := tmp_path / "mine.csv").write_text(text)
    return read_predictions(path)


def one_issue():
    rows = pl.DataFrame(
        {
            "scope": ["full_disk", "region", "region", "region"],
            "harpnum": [None, 377, None, None],
            "noaa_ars": [None, [13600], [13601], [13602]],
        }
    )
    rows = rows.with_columns(issue_time=T0, valid_start=T0, horizon_hours=24, p_m=0.1)
    return conform(rows.with_columns(series=pl.lit("nrt")), SCHEMA)


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}2024-03-01,24,full_disk,,0.5\n2024-03-01,24,region,377,0.25\n",
        # pandas, with its index, and floats for a column of whole numbers that has gaps
        f",{HEADER}0,2024-03-01 00:00:00+00:00,24.0,full_disk,NaN,5e-1\n"
        "1,2024-03-01 01:00:00+01:00,24.0,region,377.0,0.25\n",
        "\ufeffIssue time;Horizon (hours);Scope;HARPNUM;P_M\r\n"
        "1 March 2024 00:00;24;Full disk;0;0,5\r\n1 March 2024 00:00;24;Region;377;25%\r\n",
        "issue_time\thorizon_hours\tharpnum\tp_m\n"
        "2024-03-01T00:00Z\t24\tNA\t.5\n2024-03-01T00:00Z\t24\t377\t.25\n",
    ],
)
def test_the_ways_to_save_two_predictions(tmp_path, text):
    found, rival = add_rival(one_issue(), "mine", read(tmp_path, text))
    assert found["mine_p_m"].to_list() == [0.5, 0.25, None, None]
    assert (found["mine_p_x"].count(), rival.unmatched.height) == (0, 0)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("2024-03-01,24,region,1,35", "line 2: p_m is '35', not a probability"),
        ("2024-03-01,24,region,1,-0.1", "not a probability"),
        ("2024-03-01,24,region,1,inf", "not a probability"),
        ("2024-03-01,24,region,1,high", "not a probability"),
        ("2024-03-01,24,region,1,0.1\n2024-03-01T00:00,24,Region,1.0,0.1", "lines 2 and 3"),
        ("2024-03-01,24,full_disk,,0.1\n2024-03-01,24,full_disk,0,0.2", "lines 2 and 3"),
        ("soon,24,region,1,0.1", "issue_time is 'soon'"),
        ("2024-03-01,1.5,region,1,0.1", "horizon_hours is '1.5'"),
        ("2024-03-01,24,limb,1,0.1", "scope is 'limb'"),
        ("2024-03-01,24,region,AR1,0.1", "harpnum is 'AR1'"),
    ],
)
def test_faults_are_named(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, f"{HEADER}{rows}\n")


def test_our_own_file_goes_back_in_and_another_series_or_period_does_not(tmp_path):
    ours = one_issue()
    ours.with_columns(p_m=pl.Series([0.1, 0.2, 0.3, 0.4])).write_parquet(path := tmp_path / "a")
    theirs = read_predictions(path)
    assert add_rival(ours, "a", theirs)[0]["a_p_m"].to_list() == [0.1, 0.2, 0.3, 0.4]
    found, rival = add_rival(ours, "a", theirs.with_columns(series=pl.lit("definitive")))
    assert (found["a_p_m"].to_list(), rival.unmatched.height) == ([0.1, None, 0.3, 0.4], 1)
    with pytest.raises(InputError, match="No prediction of a has"):
        add_rival(ours, "a", theirs.with_columns(valid_start=T0 + timedelta(hours=12)))


@pytest.mark.parametrize("names", [["swpc"], ["a", "a"], ["fallback"], ["my model"], ["^.*$"]])
def test_a_name_means_one_method(names):
    with pytest.raises(InputError, match="name"):
        check_names(names)


def days(count=400):
    """Full-disk hindcasts with some skill, and the true probabilities."""
    rng = np.random.default_rng(0)
    true = rng.beta(0.5, 1, count)
    issued = [T0 + timedelta(days=n) for n in range(count)]
    rows = pl.DataFrame({"issue_time": issued, "p_m": (true + 1) / 4}).with_columns(
        scope=pl.lit("full_disk"), horizon_hours=24, mode=pl.lit("hindcast")
    )
    unknown = pl.lit(None, pl.Float64)
    return true, conform(rows, SCHEMA).with_columns(
        **{f"{method}_p_{c}": 0.33 for method in BASELINES for c in "cmx"},
        **{f"hss_threshold_{c}": 0.4 for c in "cmx"},
        observed_c=unknown,
        observed_m=pl.Series(rng.random(count) < true, dtype=pl.Float64),
        observed_x=unknown,
    )


def test_skipping_hard_cases_does_not_win(capsys):
    true, ours = days()
    later = ours.head(2).with_columns(pl.col("issue_time") + timedelta(hours=1))
    rows, honest = add_rival(ours, "honest", ours.with_columns(p_m=true))
    easy = ours.with_columns(p_m="observed_m").gather_every(10)
    rows, picky = add_rival(rows, "picky", pl.concat([easy, later], how="vertical_relaxed"))
    entries = score_forecasts(rows, [honest, picky])
    for scope, count in {"full_disk": 400, "full_disk_honest": 400, "full_disk_picky": 40}.items():
        found = {e["method"]: e for e in entries if e["scope"] == scope}
        assert {entry["rows"] for entry in found.values()} == {count}
        assert "honest" in found
        assert ("picky" in found) == (count == 40)
    assert (found["picky"]["bss"]["value"], found["picky"]["rows_it_lacks"]) == (1, 360)
    assert found["picky"]["events_it_lacks"] == ours["observed_m"].sum() - easy["p_m"].sum()

    print_summary(entries, [honest, picky])
    printed = capsys.readouterr().out
    assert "the best baseline: full disk 24 h, we are ahead" in printed
    assert "honest: full disk 24 h, we are behind" in printed
    assert "picky: full disk 24 h, not shown" in printed
    assert "picky lacks 360 of ours" in printed
    assert "2 more of its rows have other issue times" in printed


def test_rows_that_we_lack_are_counted():
    true, ours = days()
    theirs = ours.with_columns(p_m=true)
    ours = ours.with_columns(pl.when(pl.int_range(pl.len()) >= 7).then("p_m"))
    rows, rival = add_rival(ours, "mine", theirs)
    (entry,) = (e for e in score_forecasts(rows, [rival]) if "rows_it_lacks" in e)
    assert (entry["rows"], entry["rows_it_lacks"], entry["rows_flarepipe_lacks"]) == (393, 0, 7)


def test_swpc_is_compared_with_and_without_its_forecast_as_our_input(capsys):
    true, ours = days()
    ours = ours.with_columns(
        swpc_p_m=pl.when(pl.int_range(pl.len()) < 300).then(pl.Series(true)),
        without_swpc_p_m=0.33,
        logistic_p_m=pl.lit(None, pl.Float64),
    )
    entries = score_forecasts(ours)
    found = {e["method"]: e for e in entries if e["scope"] == "full_disk_swpc"}
    assert {entry["rows"] for entry in found.values()} == {300}
    skill = {method: entry["bss"]["value"] for method, entry in found.items()}
    behind = found["swpc"]["bss_behind_without_swpc"]
    assert behind["low"] < skill["without_swpc"] - skill["swpc"] == pytest.approx(behind["value"])
    print_summary(entries)
    print_tables(entries)
    printed = capsys.readouterr().out
    assert "two hours after SWPC" in printed
    assert f"{skill['flarepipe']:.3f} {skill['without_swpc']:.3f}" in " ".join(printed.split())
    assert "logistic lacks its input on 400 rows" in printed


def test_regions_can_go_by_their_noaa_numbers_alone(tmp_path):
    lines = [
        f"2024-03-01,24,{number},0.{n}" for n, number in enumerate(["", 3600, 13601, 13602], 1)
    ]
    mine = read(tmp_path, "\n".join(["issue_time,horizon_hours,noaa_ar,p_m", *lines]))
    ours = one_issue().with_columns(
        harpnum=pl.Series([None, 377, None, 378], dtype=pl.Int32),
        noaa_ars=pl.Series([None, [13600], [13601], [13602, 13603]]),
    )
    rows, rival = add_rival(ours, "mine", mine)
    assert rows["mine_p_m"].to_list() == [0.1, 0.2, 0.3, None]
    assert rival.unmatched["noaa_ar"].to_list() == [13602]
