"""Stores to measure on, from an archive folder or a synthetic Sun."""

import argparse
from pathlib import Path

from benchmarks.measuring import Flarepipe
from flarepipe.flares.importing import import_flares
from flarepipe.flares.lists import ListOptions
from flarepipe.replay import synthetic_sun
from flarepipe.sharp.importing import import_sharp
from flarepipe.sharp.records import write_records
from flarepipe.store import Store
from flarepipe.times import as_utc


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("archive", type=Path, help="the folder of real records")
    parser.add_argument("--home", type=Path, help="keep the store here, to resume or inspect it")
    return parser


def import_archive(archive: Path, home: Path | str) -> Store:
    store = Store(str(home))
    import_sharp(store, sorted(archive.glob("sharp/*.parquet")), "definitive")
    import_flares(store, sorted(archive.glob("flares/*.csv")), ListOptions())
    return store


def fill(command: Flarepipe, archive: Path | None) -> None:
    """Import the archive into a command's store. Without one, two synthetic years stand in."""
    if archive:
        command("import", "sharp", *sorted(archive.glob("sharp/*.parquet")))
        command("import", "flares", *sorted(archive.glob("flares/*.csv")))
        return
    sun = synthetic_sun(start=as_utc("2012-12-01"), days=730)
    store, flares = Store(str(command.home), synthetic=True), command.folder / "flares.parquet"
    write_records(store, "definitive", sun.records)
    sun.flares.write_parquet(flares)
    import_flares(store, [flares], ListOptions())
