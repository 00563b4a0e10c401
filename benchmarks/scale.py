"""The archive beside ten times the archive: every HARP ten times over, under new numbers."""

import argparse
import tempfile
from datetime import timedelta
from pathlib import Path
from statistics import median

from benchmarks.measuring import in_own_process, print_markdown, start_clean_parent


def measure(archive, folder, copies):
    import polars as pl

    from benchmarks import stages
    from flarepipe.dataset.sheet import read_sheet
    from flarepipe.flares.importing import import_flares
    from flarepipe.flares.lists import ListOptions
    from flarepipe.store import Store

    home, files = str(folder / f"store-{copies}"), []
    for path in sorted(archive.glob("sharp/*.parquet")):
        records = pl.read_parquet(path)
        files.append(folder / f"{copies}-{path.name}")
        many = (records.with_columns(pl.col("HARPNUM") + 10_000 * n) for n in range(copies))
        pl.concat(many).write_parquet(files[-1])
    found = {"`import sharp`": in_own_process(stages.import_records, home, files)}
    import_flares(Store(home), sorted(archive.glob("flares/*.csv")), ListOptions())
    found["`dataset`"] = in_own_process(stages.dataset, home, 1)
    found["A training epoch"] = in_own_process(stages.training_epoch, home)
    sheet = read_sheet(Store(home), "default")
    tensors_mb = sheet.windows * len(sheet.spec.parameters) * sheet.spec.steps * 4 / 2**20
    return found, tensors_mb


def daily_runs(folder, homes, days=5):
    """Each store's median run. They take turns, so that both meet the machine in the same state."""
    from benchmarks import stages
    from flarepipe import times
    from flarepipe.replay import Replay, synthetic_sun

    today, timings = times.floor_day(times.now()), {home: [] for home in homes}
    with Replay(synthetic_sun(start=today - timedelta(days=130), days=131), times.now()) as replay:
        environment = replay.environment | {"PREFECT_HOME": str(folder / "prefect")}
        for back in range(days, -1, -1):
            for home in homes:
                arguments = "run", "--at", f"{today - timedelta(days=back)}"
                timings[home].append(stages.command(home, *arguments, repeats=1, **environment))
    # The first run of each fetches four months of flares.
    return [median(seconds[1:]) for seconds in timings.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="the folder of real records")
    archive = parser.parse_args().archive
    start_clean_parent()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (small, _), (large, tensors_mb) = (measure(archive, folder, n) for n in (1, 10))
        small_run, large_run = daily_runs(folder, [f"{folder}/store-{n}" for n in (1, 10)])
    timings = [(name, small[name].value, m.value, f"{m.peak_mb:,.0f}") for name, m in large.items()]
    print_markdown(
        ["Stage", "Archive", "Ten times", "Ratio", "Peak MB at ten times"],
        [
            [name, f"{once:.1f} s", f"{tenfold:.1f} s", f"{tenfold / once:.1f}", peak]
            for name, once, tenfold, peak in (*timings, ("`run`", small_run, large_run, ""))
        ],
    )
    print(f"The training tensors take {tensors_mb:,.0f} MB at ten times.")


if __name__ == "__main__":
    main()
