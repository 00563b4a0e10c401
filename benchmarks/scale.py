"""How the time of each command grows with its input. `benchmarks.five_years` times `publish`."""

import argparse
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.archive import fill
from benchmarks.measuring import Flarepipe, print_markdown, row, start_clean_parent

# An epoch takes as much memory as all of them.
ONE_EPOCH = """
from flarepipe.cli.common import open_store
from flarepipe.model.families.gcn_lstm import ServiceNetwork
from flarepipe.training.train import train

train(*open_store(), options={"loop": ServiceNetwork.defaults["loop"] | {"epochs": 1}})
"""


def memory_row(what, cost, limit_mb):
    ours = f"{cost.peak_mb:,.0f} MB"
    return row(what, ours, f"{limit_mb:,} MB", cost.peak_mb / limit_mb, at_most=1)


def import_copies(command, archive, copies):
    """Import every HARP several times over, under new numbers. Returns what that cost."""
    command("import", "flares", *sorted(archive.glob("flares/*.csv")))
    files = []
    for path in sorted(archive.glob("sharp/*.parquet")):
        records = pl.read_parquet(path)
        files.append(command.folder / path.name)
        many = (records.with_columns(pl.col("HARPNUM") + 10_000 * n) for n in range(copies))
        pl.concat(many).write_parquet(files[-1])
    return command("import", "sharp", *files)


def tenfold_training(command, archive):
    import_copies(command, archive, 10)
    command("dataset")
    return command.python(ONE_EPOCH)


def growth_row(what, factor, small, large):
    ratio = large.cpu_seconds / small.cpu_seconds
    return [what, str(small), str(large), f"{factor:.1f}", f"{ratio:.1f}", f"{large.peak_mb:,.0f}"]


def record_rows(command, archive):
    once, tenfold = command.within("once"), command.within("tenfold")
    imports = import_copies(once, archive, 1), import_copies(tenfold, archive, 10)
    yield growth_row("`import sharp`", 10, *imports)
    yield growth_row("`dataset`", 10, once("dataset"), tenfold("dataset"))
    yield growth_row("Training for one epoch", 10, *(c.python(ONE_EPOCH) for c in (once, tenfold)))


def bulletin_rows(command, archive):
    if years := sorted(archive.glob("long-record/bulletins/*.tar.gz")):
        few, every = (
            command.within(f"bulletins-{len(files)}")("import", "swpc", *files)
            for files in (years[:2], years)
        )
        yield growth_row(f"`import swpc`, 2 and {len(years)} years", len(years) / 2, few, every)


def backtest_rows(command, archive):
    fill(command, archive)
    command("dataset")
    command("train", "--until", "2012-01-01", "--promote")
    plain, with_file = [], []
    for end in "2013-07-01", "2015-01-01":
        backtest = "backtest", "--start", "2013-01-01", "--end", end, "--every", "1h", "--out"
        plain.append(command(*backtest, "ours.parquet"))
        with_file.append(command(*backtest, "both.parquet", "--with", "again=ours.parquet"))
    yield growth_row("An hourly `backtest`, half a year and two", 4, *plain)
    yield growth_row("The same `--with` a table of every row", 4, *with_file)


def main():
    parts = {"records": record_rows, "bulletins": bulletin_rows, "backtests": backtest_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="the folder of real records")
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    start_clean_parent()
    with tempfile.TemporaryDirectory() as scratch:
        print_markdown(
            ["What", "Small", "Large", "Input, times", "CPU, times", "Peak MB, large"],
            (
                line
                for name in arguments.only or parts
                for line in parts[name](Flarepipe(Path(scratch, name)), arguments.archive.resolve())
            ),
        )


if __name__ == "__main__":
    main()
