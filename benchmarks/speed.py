"""The commands that users wait for, each beside its reference. Start-up always counts."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from benchmarks import measuring
from benchmarks.measuring import Flarepipe, best_in_turns, print_markdown, time_row, unmeasured

COPY = """
import glob, polars
for file in glob.glob("store/datasets/default/*.parquet"):
    polars.read_parquet(file).write_parquet("copy.parquet")
"""


def dataset_row(ours):
    def afresh():
        shutil.rmtree(ours.home / "datasets", ignore_errors=True)
        return ours("dataset")

    costs = best_in_turns(afresh, lambda: ours.python(COPY))
    return time_row("`dataset`, over a process that copies its output", *costs, 2.5)


def training_rows(ours, other, archive):
    from benchmarks.archive import fill
    from benchmarks.scale import memory_row

    what, cost = "`train`, start to gate, over the other checkout's", ours("train")
    yield memory_row("Peak memory of `train`", cost, 1000)
    if other and archive:
        fill(other, archive)
        other("dataset")
        yield time_row(what, cost, other("train"), 0.5)
    else:
        yield unmeasured(what, "it takes another checkout and an archive", cost)


def rows(ours, other, archive, long):
    from benchmarks import network, runs, scale
    from benchmarks.archive import fill

    fill(ours, archive)
    yield from runs.rows(ours, other)
    # The runs have left synthetic flares in that store.
    fill(clean := ours.within("clean"), archive)
    yield dataset_row(clean)
    yield from training_rows(clean, other, archive)
    what = "Peak memory of `train` at ten times the archive"
    if long:
        yield scale.memory_row(what, scale.tenfold_training(ours.within("tenfold"), archive), 2000)
    else:
        yield unmeasured(what, "it takes --long")
    yield from network.rows()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "archive", type=Path, nargs="?", help="the folder of real records; default: a synthetic Sun"
    )
    parser.add_argument("--against", type=Path, help="another checkout's flarepipe executable")
    parser.add_argument("--long", action="store_true", help="also train at ten times the archive")
    arguments = parser.parse_args()
    if arguments.long and not arguments.archive:
        parser.error("--long takes an archive")
    archive, against = (path and path.absolute() for path in (arguments.archive, arguments.against))
    measuring.start_clean_parent()
    print(f"{os.cpu_count()} cores, with a load of {os.getloadavg()[0]:.1f} at the start.\n")
    with tempfile.TemporaryDirectory() as scratch:
        ours = Flarepipe(Path(scratch, "ours"))
        other = against and Flarepipe(Path(scratch, "other"), against)
        print_markdown(measuring.HEADER, rows(ours, other, archive, arguments.long))


if __name__ == "__main__":
    main()
