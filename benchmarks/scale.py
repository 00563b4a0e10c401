"""The archive beside ten times the archive: every HARP ten times over, under new numbers."""

import argparse
import tempfile
from datetime import timedelta
from pathlib import Path

from benchmarks.measuring import in_own_process, print_markdown, start_clean_parent


def measure(archive, folder, copies):
    import polars as pl

    from benchmarks import stages
    from flarepipe import times
    from flarepipe.dataset.sheet import read_sheet
    from flarepipe.flares.importing import import_flares
    from flarepipe.flares.lists import ListOptions
    from flarepipe.replay import Replay, synthetic_sun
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

    today = times.floor_day(times.now())
    with Replay(synthetic_sun(start=today - timedelta(days=130), days=131), times.now()) as replay:
        environment = replay.environment | {"PREFECT_HOME": str(folder / "prefect")}
        daily = [
            stages.command(
                home, "run", "--at", f"{today - timedelta(days=back)}", repeats=1, **environment
            )
            for back in (2, 1, 0)
        ]
    return found, tensors_mb, min(daily[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="the folder of real records")
    archive = parser.parse_args().archive
    start_clean_parent()
    with tempfile.TemporaryDirectory() as scratch:
        (small, _, small_run), (large, tensors_mb, large_run) = (
            measure(archive, Path(scratch), copies) for copies in (1, 10)
        )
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
