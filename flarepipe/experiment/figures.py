"""The experiment's figures, each with a panel per split."""

import io
from collections.abc import Iterator
from typing import Literal

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from flarepipe.experiment.plan import METHODS, SPLIT_TITLES, TASK_TITLES
from flarepipe.experiment.results import Results

# Okabe and Ito's colours, which readers with a colour deficiency can tell apart.
_COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
_MARKERS = "osD^vPX"
_CLASS_STYLES = {
    "Q": ("#56B4E9", "o"),
    "BC": ("#009E73", "s"),
    "M": ("#E69F00", "^"),
    "X": ("#000000", "x"),
}
_PANEL_INCHES = 3.1
_DOTS_PER_INCH = 130
_Sharing = Literal["all", "row", "col"]


def draw_figures(results: Results) -> Iterator[tuple[str, bytes]]:
    """File names and contents: each figure as PNG, and as PDF for print."""
    for name, draw in ("accuracy", _accuracy), ("training-share", _curves), ("tsne", _maps):
        figure = draw(results)
        if warnings := results.warnings:
            figure.suptitle("\n".join(warnings), color="firebrick", size="small", wrap=True)
        for suffix in "png", "pdf":
            content = io.BytesIO()
            figure.savefig(content, format=suffix, dpi=_DOTS_PER_INCH)
            yield f"{name}.{suffix}", content.getvalue()


def _panels(
    results: Results, rows: int, *, sharex: _Sharing, sharey: _Sharing
) -> tuple[Figure, np.ndarray]:
    columns = len(results.splits)
    size = (max(columns, 1.6) * _PANEL_INCHES + 0.8, rows * _PANEL_INCHES * 0.85 + 0.8)
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey)
    for panel, split in zip(grid[0], results.splits, strict=True):
        panel.set_title(SPLIT_TITLES[split], size="medium")
    for panel in grid.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, grid


def _legend(figure: Figure) -> None:
    entries = {
        label: handle
        for panel in figure.axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    columns = len(METHODS) if figure.get_figwidth() > 3 * _PANEL_INCHES else 4
    if entries:
        figure.legend(
            entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False
        )


def _accuracy(results: Results) -> Figure:
    figure, grid = _panels(results, len(results.tasks), sharex="row", sharey="all")
    for panels, task in zip(grid, results.tasks, strict=True):
        for panel, split in zip(panels, results.splits, strict=True):
            for place, method in enumerate(METHODS):
                seeds = results.main.filter(task=task, split=split, method=method)["accuracy"]
                style = {"color": _COLOURS[place]}
                panel.plot(seeds, [place] * len(seeds), "|", alpha=0.6, markersize=9, **style)
                panel.errorbar(seeds.mean(), place, xerr=seeds.std(), fmt=_MARKERS[place], **style)
            panel.axvline(results.population.majority_share(task), color="grey", linestyle=":")
            panel.set_yticks(range(len(METHODS)), METHODS)
            panel.set_ylim(len(METHODS) - 0.5, -0.5)
            panel.set_xlabel(f"{TASK_TITLES[task]} accuracy")
            panel.grid(axis="x", alpha=0.3)
    return figure


def _curves(results: Results) -> Figure:
    strongest = results.population.classes[-1]
    scores = {"accuracy": "Accuracy", f"f1_{strongest}": f"F1 of class {strongest}"}
    figure, grid = _panels(results, len(scores), sharex="all", sharey="row")
    for panels, (column, label) in zip(grid, scores.items(), strict=True):
        panels[0].set_ylabel(label)
        for panel, split in zip(panels, results.splits, strict=True):
            for method, colour, marker in zip(METHODS, _COLOURS, _MARKERS, strict=True):
                fits = results.curves.filter(split=split, method=method)
                line = fits.group_by("train_share").agg(pl.mean(column)).sort("train_share")
                panel.plot(*line, color=colour, marker=marker, markersize=4, label=method)
            panel.grid(alpha=0.3)
    for panel in grid[-1]:
        panel.set_xticks(results.plan.curve_shares)
        panel.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        panel.set_xlabel("Training share")
    _legend(figure)
    return figure


def _maps(results: Results) -> Figure:
    figure, grid = _panels(results, 2, sharex="col", sharey="col")
    maps = {fit.split: pl.DataFrame(fit.embedding) for fit in results.fits if fit.embedding}
    for panels, side in zip(grid, ("Training", "Test"), strict=True):
        panels[0].set_ylabel(f"{side} windows")
        for panel, split in zip(panels, results.splits, strict=True):
            panel.set(xticks=[], yticks=[])
            if split not in maps:
                continue
            for index, name in enumerate(results.population.classes):
                points = maps[split].filter(pl.col("class") == index, test=side == "Test")
                colour, marker = _CLASS_STYLES[name]
                panel.scatter(
                    points["x"], points["y"], 8, color=colour, marker=marker, lw=0.7, label=name
                )
    _legend(figure)
    return figure
