"""Scoring hindcasts: every method on the same rows, per scope, horizon and class."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import polars as pl

from flarepipe import console, scores

METHODS = ("flarepipe", "logistic_history", "logistic", "persistence", "climatology", "swpc")
METRICS = ("bss", "auc", "average_precision", "tss", "hss")


def score_forecasts(forecasts: pl.DataFrame) -> list[dict[str, Any]]:
    """One entry per scope, horizon, class and method, over the rows whose outcome is known.

    The scope ``region`` is the regions with a window, which is all that the logistic baselines
    can forecast; ``region_fallback`` is the rest. Where SWPC's forecast is present,
    ``full_disk_swpc`` is the days that it covers.
    """
    forecasts = forecasts.filter(pl.col("mode") != "in_sample")
    disk, windowed = pl.col("scope") == "full_disk", pl.col("logistic_p_c").is_not_null()
    scopes = {
        "full_disk": (disk, METHODS[:-1]),
        "region": (~disk & windowed, METHODS[:-1]),
        "region_fallback": (~disk & ~windowed, ("flarepipe", "persistence", "climatology")),
    }
    if "swpc_p_m" in forecasts.columns:
        scopes["full_disk_swpc"] = (disk, METHODS)
    return [
        {"scope": scope, "horizon_hours": hours, "class": letter.upper()} | entry
        for scope, (chosen, methods) in scopes.items()
        for (hours,), rows in forecasts.filter(chosen).group_by(
            "horizon_hours", maintain_order=True
        )
        for letter in "cmx"
        for entry in _score_methods(rows, letter, methods)
    ]


def probability_column(method: str, letter: str) -> str:
    return f"p_{letter}" if method == "flarepipe" else f"{method}_p_{letter}"


def _score_methods(
    rows: pl.DataFrame, letter: str, methods: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    rows = rows.drop_nulls([f"observed_{letter}", f"p_{letter}"])
    if "swpc" in methods:
        rows = rows.drop_nulls(f"swpc_p_{letter}")
    if not rows.height:
        return
    observed = rows[f"observed_{letter}"].to_numpy()
    climatology = rows[f"climatology_p_{letter}"]
    bootstrap = scores.Bootstrap.by_time(rows["issue_time"])
    skill = {}
    for method in methods:
        # A baseline that lacks its input says what climatology says.
        forecast = rows[probability_column(method, letter)].fill_null(climatology).to_numpy()
        skill[method] = scores.brier_skill(forecast, observed, bootstrap)
        draws = (
            skill[method],
            *scores.ranking_scores(forecast, observed, bootstrap),
            scores.true_skill(forecast > climatology.to_numpy(), observed, bootstrap),
            scores.heidke_skill(
                forecast >= rows[f"hss_threshold_{letter}"].to_numpy(), observed, bootstrap
            ),
        )
        yield {
            "method": method,
            "rows": rows.height,
            "events": int(observed.sum()),
            **{name: asdict(scores.estimate(d)) for name, d in zip(METRICS, draws, strict=True)},
            "bss_behind_flarepipe": asdict(scores.estimate(skill["flarepipe"] - skill[method])),
            "reliability": scores.reliability(forecast, observed, bootstrap),
        }


def interval(score: dict[str, float | None], digits: int = 2) -> str:
    if score["value"] is None:
        return "-"
    value = f"{score['value']:.{digits + 1}f}"
    if score["low"] is None:
        return value
    return f"{value} [{score['low']:.{digits}f}, {score['high']:.{digits}f}]"


def print_scores(entries: list[dict[str, Any]]) -> None:
    if not entries:
        console.say("No scores: the flare catalogue does not cover this period.")
    groups: dict[tuple, list[dict[str, Any]]] = {}
    for entry in entries:
        groups.setdefault((entry["scope"], entry["horizon_hours"], entry["class"]), []).append(
            entry
        )
    for (scope, hours, letter), group in groups.items():
        ours = group[0]
        console.print_table(
            f"\n{scope}, {hours} h, {letter} or stronger: "
            f"{ours['events']:,} events in {ours['rows']:,} forecasts; 95% intervals",
            ["Method", "Brier skill", "AUC", "Avg precision", "TSS", "HSS"],
            ([entry["method"], *(interval(entry[name]) for name in METRICS)] for entry in group),
        )
        bins = (f"{b['forecast']:.1%}→{b['observed']:.1%}" for b in ours["reliability"])
        console.say(f"Reliability (forecast→observed): {'  '.join(bins)}")
