"""A store filled from an archive folder: sharp/*.parquet and flares/*.csv."""

import argparse
from pathlib import Path

from flarepipe.flares.importing import import_flares
from flarepipe.flares.lists import ListOptions
from flarepipe.sharp.importing import import_sharp
from flarepipe.store import Store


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


def print_markdown(header: list[str], rows: list[list[str]]) -> None:
    for line in header, ["---"] * len(header), *rows:
        print(f"| {' | '.join(line)} |", flush=True)
    print()
