"""Scoring hindcasts: every method on the same rows, per scope, horizon and class."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import polars as pl

from flarepipe import console, scores
from flarepipe.verification.sample import OURS, Sample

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


def _score_methods(
    rows: pl.DataFrame, letter: str, methods: tuple[str, ...]
) -> Iterator[dict[str, Any]]:
    sample = Sample(rows, letter, required=[m for m in methods if m == "swpc"])
    if not sample.rows.height:
        return
    observed, bootstrap = sample.observed, sample.bootstrap
    hss_threshold = sample.rows[f"hss_threshold_{letter}"].to_numpy()
    for method in methods:
        forecast, skill = sample.forecast(method), sample.skill(method)
        draws = (
            skill,
            *scores.ranking_scores(forecast, observed, bootstrap),
            scores.true_skill(forecast > sample.forecast("climatology"), observed, bootstrap),
            scores.heidke_skill(forecast >= hss_threshold, observed, bootstrap),
        )
        yield {
            "method": method,
            "rows": sample.rows.height,
            "events": sample.events,
            **{name: asdict(scores.estimate(d)) for name, d in zip(METRICS, draws, strict=True)},
            "bss_behind_flarepipe": asdict(scores.estimate(sample.skill(OURS) - skill)),
            "reliability": sample.reliability(method),
        }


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
            (
                [entry["method"], *(scores.Estimate(**entry[name]).text() for name in METRICS)]
                for entry in group
            ),
        )
        bins = (f"{b['forecast']:.1%}→{b['observed']:.1%}" for b in ours["reliability"])
        console.say(f"Reliability (forecast→observed): {'  '.join(bins)}")
