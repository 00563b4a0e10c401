"""Scoring hindcasts: every method on the same rows, per scope, horizon and class."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from flarepipe import scores
from flarepipe.forecast.schema import DAILY
from flarepipe.verification.rivals import Rival
from flarepipe.verification.sample import (
    BASELINES,
    OURS,
    SWPC,
    WITHOUT_SWPC,
    Sample,
    probability_column,
)

METRICS = ("bss", "auc", "average_precision", "tss", "hss")
SCOPES = ("full_disk", "region", "region_fallback")
Entry = dict[str, Any]


def score_forecasts(forecasts: pl.DataFrame, rivals: Sequence[Rival] = ()) -> list[Entry]:
    """One entry per scope, horizon, class and method, over the rows whose outcome is known.

    The scope ``region`` is the regions with a window, which is all that the logistic baselines
    can forecast; ``region_fallback`` is the rest. A scope such as ``full_disk_swpc`` is the rows
    that SWPC, or a rival of that name, forecasts too. Within a scope all methods have the same
    rows, so a rival is scored in the others only where it lacks none.
    """
    scope = (
        pl.when(pl.col("scope") == "region", pl.col("logistic_p_c").is_null())
        .then(pl.lit("region_fallback"))
        .otherwise("scope")
    )
    forecasts = forecasts.filter(pl.col("mode") != "in_sample")
    forecasts = forecasts.select(scope.alias("scope"), "issue_time", pl.selectors.numeric())
    groups = forecasts.partition_by("scope", "horizon_hours", as_dict=True)
    return [
        {"scope": name, "horizon_hours": hours, "class": letter.upper()} | entry
        for scope, hours in sorted(groups)
        for letter in "cmx"
        for name, entry in _score_group(groups[scope, hours], letter, rivals)
    ]


def _score_group(
    rows: pl.DataFrame, letter: str, rivals: Sequence[Rival]
) -> Iterator[tuple[str, Entry]]:
    """The entries of one scope, horizon and class, each with the scope that it is filed under."""
    scope, hours = rows["scope"][0], rows["horizon_hours"][0]
    baselines = [b for b in BASELINES if scope != "region_fallback" or "logistic" not in b]

    def score(sample: Sample, *more: str) -> Iterator[Entry]:
        others = dict.fromkeys([WITHOUT_SWPC, *more, *(rival.name for rival in rivals)])
        whole = [method for method in others if _has_every_row(sample, method)]
        return _score_methods(sample, [OURS, *baselines, *whole])

    for entry in score(Sample(rows, letter)):
        yield scope, entry
    unmatched = {
        rival.name: rival.unmatched.filter(scope=scope, horizon_hours=hours)[f"p_{letter}"].count()
        for rival in rivals
    }
    if probability_column(SWPC, letter) in rows:
        unmatched[SWPC] = 0
    for name, count in unmatched.items():
        offered = rows.filter(DAILY) if name == SWPC else rows
        for entry in score(Sample(offered, letter, required=[name]), name):
            gaps = _gaps(offered, letter, name, count) if entry["method"] == name else {}
            yield f"{scope}_{name}", entry | gaps


def _has_every_row(sample: Sample, method: str) -> bool:
    return (
        probability_column(method, sample.letter) in sample.rows
        and not sample.given(method).has_nulls()
    )


def _gaps(rows: pl.DataFrame, letter: str, method: str, unmatched: int) -> Entry:
    """What each side lacks, and the paired difference if climatology filled the method's gaps."""
    ours, column = Sample(rows, letter), probability_column(method, letter)
    lacking = ours.rows[column].is_null().to_numpy()
    only_theirs = rows.filter(pl.col(probability_column(OURS, letter)).is_null())[column].count()
    return {
        "rows_it_lacks": int(lacking.sum()),
        "events_it_lacks": int(ours.observed[lacking].sum()),
        "rows_flarepipe_lacks": unmatched + only_theirs,
        "bss_behind_flarepipe_on_all_rows": _estimate(ours.skill(OURS) - ours.skill(method)),
    }


def _score_methods(sample: Sample, methods: list[str]) -> Iterator[Entry]:
    if not sample.rows.height:
        return
    observed, bootstrap = sample.observed, sample.bootstrap
    hss_threshold = sample.rows[f"hss_threshold_{sample.letter}"].to_numpy()
    skill = {method: sample.skill(method) for method in methods}
    for method in methods:
        forecast = sample.forecast(method)
        draws = (
            skill[method],
            *scores.ranking_scores(forecast, observed, bootstrap),
            scores.true_skill(forecast > sample.forecast("climatology"), observed, bootstrap),
            scores.heidke_skill(forecast >= hss_threshold, observed, bootstrap),
        )
        yield {
            "method": method,
            "rows": sample.rows.height,
            "events": sample.events,
            **dict(zip(METRICS, map(_estimate, draws), strict=True)),
            **{
                f"bss_behind_{ours}": _estimate(skill[ours] - skill[method])
                for ours in (OURS, WITHOUT_SWPC)
                if ours in skill
            },
            "reliability": sample.reliability(method),
            "rows_as_climatology": sample.given(method).null_count(),
        }


def _estimate(draws: np.ndarray) -> dict[str, float | None]:
    return asdict(scores.estimate(draws))
