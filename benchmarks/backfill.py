"""What a backfill costs: the whole archive through the real clients, from a loopback replay."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.measuring import print_markdown, seconds_of
from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.flares.fetch import fetch_flares
from flarepipe.replay import Replay, archived_sun
from flarepipe.sharp.fetch import fetch_sharp
from flarepipe.store import Store


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="the folder of real records")
    sun, rows = archived_sun(parser.parse_args().archive), []
    with Replay(sun) as replay, tempfile.TemporaryDirectory() as home:
        store, settings, used = Store(home), replay.settings(), 0
        for name, stage in {
            "SHARP records": lambda: fetch_sharp(store, settings, sun.start, sun.end),
            "Flares": lambda: fetch_flares(store, settings, sun.start, sun.end),
            "Dataset": lambda: build_dataset(store, DatasetSpec()),
        }.items():
            replay.requests.clear()
            seconds = seconds_of(stage)
            asked = Counter(service.upper() for service, _ in replay.requests)
            before, used = used, sum(f.stat().st_size for f in Path(home).rglob("*") if f.is_file())
            requests = ", ".join(f"{service} {count:,}" for service, count in asked.items())
            rows.append([name, f"{seconds:.0f} s", requests, f"{(used - before) / 1e6:.0f} MB"])
    print(f"{(sun.end - sun.start).days:,} days, {sun.records.height:,} records\n")
    print_markdown(["Stage", "Time", "Requests", "Disk"], rows)


if __name__ == "__main__":
    main()
