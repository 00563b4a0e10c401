"""Every stage beside its peer. Without an archive, a synthetic Sun of the same size stands in."""

import argparse
import tempfile
from itertools import chain
from pathlib import Path

from benchmarks.measuring import in_own_process, print_markdown, start_clean_parent, verdict


def row(name, ours, peer, target, *, at_most=False):
    """The ratio is the peer's time over ours, or ours over the peer's for an upper bound."""
    ratio = ours.value / peer.value if at_most else peer.value / ours.value
    met = ratio <= target if at_most else ratio >= target
    return [
        name,
        f"{ours.value:.2f} s",
        f"{peer.value:.2f} s",
        f"{ratio:.2f}",
        f"{'at most ' * at_most}{target}: {verdict(met)}",
        f"{ours.peak_mb:.0f} / {peer.peak_mb:.0f}",
    ]


def pipeline_rows(archive, home):
    from benchmarks import stages
    from benchmarks.archive import CachedReplay, store_of, sun_of
    from flarepipe.times import as_utc

    sun = sun_of(archive)
    store_of(sun, home)
    full = in_own_process(stages.dataset, home)
    in_pandas, rewritten, updated = (
        in_own_process(stage, home)
        for stage in (
            stages.dataset_in_pandas,
            stages.dataset_rewritten,
            stages.dataset_after_a_day,
        )
    )
    yield row("`dataset`, beside a pandas loop", full, in_pandas, 20)
    yield row("`dataset`, over rewriting its output", full, rewritten, 2.5, at_most=True)
    yield row("`dataset` after one new day, over a full build", updated, full, 0.1, at_most=True)
    with CachedReplay(sun) as replay:
        month = replay.urls["jsoc_url"], as_utc("2014-01-01"), 31
        fetches = [in_own_process(stage, *month) for stage in (stages.fetch, stages.fetch_in_drms)]
    yield row("A month of SHARP, beside drms and pandas", *fetches, 2)
    year = home, as_utc("2013-01-01")
    backtests = (in_own_process(stages.backtest, *year, singly) for singly in (False, True))
    yield row("A year's backtest, beside 365 forecasts", *backtests, 20)
    for argument, limit in ("--help", 0.3), ("status", 1):
        seconds = stages.command(home, argument)
        yield [
            f"`{argument}`",
            f"{seconds:.2f} s",
            "",
            "",
            f"{limit} s: {verdict(seconds <= limit)}",
            "",
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, nargs="?", help="the folder of real records")
    archive = parser.parse_args().archive
    start_clean_parent()
    import torch

    from benchmarks import network

    rows = network.rows("cpu")
    no_gpu = [["Training, cuda, beside batched", "not measured", "", "", "5", ""]]
    rows += network.rows("cuda") if torch.cuda.is_available() else no_gpu
    with tempfile.TemporaryDirectory() as scratch:
        print_markdown(network.HEADER, chain(rows, pipeline_rows(archive, f"{scratch}/store")))


if __name__ == "__main__":
    main()
