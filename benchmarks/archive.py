"""Stores and replays to measure on, from an archive folder or a synthetic Sun."""

import argparse
from pathlib import Path

from flarepipe.flares.importing import import_flares
from flarepipe.flares.lists import ListOptions
from flarepipe.replay import Replay, Sun, archived_sun, synthetic_sun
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


def sun_of(archive: Path | None) -> Sun:
    if archive is None:
        return synthetic_sun(start=as_utc("2012-12-01"), days=730)
    return archived_sun(archive)


def store_of(sun: Sun, home: str) -> Store:
    store, flares = Store(home, synthetic=sun.synthetic), Path(home).with_suffix(".parquet")
    write_records(store, "definitive", sun.records)
    sun.flares.write_parquet(flares)
    import_flares(store, [flares], ListOptions())
    return store


class CachedReplay(Replay):
    """Composes each reply once, so that repeated timings measure the client alone."""

    def __enter__(self):
        self._replies = {}
        return super().__enter__()

    def answer(self, path, query):
        if (key := (path, *query.items())) not in self._replies:
            self._replies[key] = super().answer(path, query)
        return self._replies[key]
