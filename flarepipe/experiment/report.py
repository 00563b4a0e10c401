"""Writing an experiment's tables, figures and Markdown summary."""

import polars as pl

from flarepipe.dataset.sheet import markdown_table
from flarepipe.experiment.figures import draw_figures
from flarepipe.experiment.plan import METHODS, SPLIT_TITLES, TASK_TITLES, Split, Task
from flarepipe.experiment.results import Results
from flarepipe.store import Folder

_PER_CLASS = {"precision": "precision", "recall": "recall", "f1": "F1"}


def write_report(folder: Folder, results: Results) -> None:
    folder.write_frame("results.parquet", results.main)
    folder.write_frame("curves.parquet", results.curves)
    for name, content in draw_figures(results):
        folder.write_bytes(name, content)
    folder.write_bytes("summary.md", summary(results).encode())


def summary(results: Results) -> str:
    population, plan = results.population, results.plan
    sheet = population.sheet
    sections = [
        f"# Experiment on the dataset {sheet.name}",
        *results.warnings,
        f"Each seed draws {population.per_class(plan)} windows of each of the classes "
        f"{', '.join(population.classes)}, with {len(sheet.spec.parameters)} parameters and "
        f"{sheet.spec.steps} steps. Labels look {population.horizon_hours} hours ahead, on the "
        f"{sheet.spec.flux_scale} scale. The dataset's fingerprint is `{sheet.fingerprint}`. "
        f"Scores are the mean ± the standard deviation over the seeds, of which there are "
        f"{plan.seeds}, with about two thirds of the sample to train.",
        *results.omissions,
        "![Accuracy by method and split](accuracy.png)",
    ]
    for task in results.tasks:
        sections += [f"## {TASK_TITLES[task]} task", markdown_table(*accuracy_table(results, task))]
        for split in results.splits:
            sections += [f"### {SPLIT_TITLES[split]}", _per_class(results, task, split)]
    sections += [
        "## Training share",
        f"Accuracy, as the mean over the first {plan.curve_seeds} of the seeds.",
        "![Accuracy and F1 by training share](training-share.png)",
        _curves(results),
        "## The GCN-LSTM's embeddings",
        "![t-SNE map of the last layer's input, for the first seed](tsne.png)",
        "## Cost",
        _cost(results),
        sheet.credit,
    ]
    return "\n\n".join(sections) + "\n"


def accuracy_table(results: Results, task: Task) -> tuple[list[str], list[list[str]]]:
    """A header, and a row per method with its accuracy and rank under each split."""
    rows = {method: [method] for method in METHODS}
    for split in results.splits:
        ranking = results.ranking(task, split)
        ranks = ranking["accuracy"].list.mean().round(9).rank("min", descending=True)
        for method, seeds, rank in zip(ranking["method"], ranking["accuracy"], ranks, strict=True):
            rows[method].append(f"{_spread(seeds)} ({rank})")
    return ["Accuracy (rank)", *map(SPLIT_TITLES.__getitem__, results.splits)], [*rows.values()]


def _spread(seeds: pl.Series) -> str:
    values = seeds.to_numpy()
    return f"{values.mean():.3f}" + (f" ± {values.std(ddof=1):.3f}" if len(values) > 1 else "")


def _per_class(results: Results, task: Task, split: Split) -> str:
    columns = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy"} | {
        f"{kind}_{name}": f"{name} {title}"
        for name in reversed(results.population.class_names(task))
        for kind, title in _PER_CLASS.items()
    }
    ranking = results.ranking(task, split)
    cells = [ranking["method"], *(map(_spread, ranking[column]) for column in columns)]
    return markdown_table(["Method", *columns.values()], zip(*cells, strict=True))


def _curves(results: Results) -> str:
    means = results.curves.group_by("split", "train_share", "method").agg(pl.mean("accuracy"))
    shares = results.curves.group_by("split", "train_share").agg(pl.mean("n_train"))
    windows = {(split, share): count for split, share, count in shares.rows()}
    accuracy = {(split, share, method): value for split, share, method, value in means.rows()}
    rows = [
        [
            SPLIT_TITLES[split],
            f"{share:.0%}",
            f"{windows[split, share]:,.0f}",
            *(f"{accuracy[split, share, m]:.3f}" for m in METHODS),
        ]
        for split in results.splits
        for share in results.plan.curve_shares
        if (split, share, METHODS[0]) in accuracy
    ]
    return markdown_table(["Split", "Planned share", "Training windows", *METHODS], rows)


def _cost(results: Results) -> str:
    costs = results.scores.group_by("method", maintain_order=True).agg(
        pl.len(), (~pl.col("converged")).sum(), (pl.sum("cpu_seconds") / 60).round(1)
    )
    header = ["Method", "Fits", "Stopped at the limit of epochs or iterations", "CPU minutes"]
    return markdown_table(header, costs.rows())
