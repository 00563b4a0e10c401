"""Loading SHARP exports, in bounded memory. Nothing is stored unless every file can be read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count, groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from flarepipe import tables
from flarepipe.console import progress
from flarepipe.errors import StoreError
from flarepipe.parameters import Series, own_parameters
from flarepipe.sharp.exports import BEST_MATCH, ExportOptions, read_export
from flarepipe.sharp.own import write_values
from flarepipe.sharp.records import KEY, write_records
from flarepipe.store import Store
from flarepipe.tables import Tally
from flarepipe.tables.layout import field_name

MAX_FILE_BYTES = 20_000_000_000


@dataclass(frozen=True)
class SharpImport:
    #: The series that the records were of.
    series: list[Series]
    files: list[Tally]
    #: Records that are new or changed.
    stored: int
    #: Rows that repeat a record in these files or in the store.
    merged: int
    #: How many values each of the user's own parameters had.
    own: dict[str, int]


def import_sharp(
    store: Store,
    paths: Sequence[Path],
    series: Series | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    date_order: tables.DateOrder | None = None,
    harp_from_name: bool = False,
    parameters: Sequence[str] = (),
) -> SharpImport:
    """Store the records of these files.

    A record's own name tells its series. Without that or ``series`` it is definitive, and a file
    named as NRT is refused. ``harp_from_name`` takes the number in a file's name for its HARP.
    Further columns of numbers are kept as the user's own parameters: those that ``parameters``
    names, or else all, if there are few.
    """
    named = [field_name(name) for name in parameters]
    options = ExportOptions(series, columns or {}, date_order, harp_from_name, named)
    for path in paths:
        with tables.naming(path):
            tables.check_file(path, MAX_FILE_BYTES)
    tallies = [Tally(str(path)) for path in paths]
    spools: dict[Series, _Spool] = {}
    with TemporaryDirectory(prefix="flarepipe-") as folder:
        for number, path in progress(list(enumerate(paths)), "Reading"):
            for found, records in read_export(path, options, tallies[number]):
                if found not in spools:
                    spools[found] = _Spool(Path(folder, found))
                spools[found].add(records.with_columns(file=pl.lit(number, pl.Int32)))
        rows, stored, own = 0, 0, Counter[str]()
        for found, spool in spools.items():
            for month in progress(spool.months(), "Storing"):
                for records in spool.read(month):
                    names = own_parameters(records.columns)
                    own.update({n: write_values(store, found, n, records) for n in names})
                    # A file of own parameters alone adds no empty records.
                    if set(records.columns) - {*KEY, "file", *names}:
                        rows += records.height
                        stored += _write(store, found, records)
    return SharpImport(sorted(spools), tallies, stored, rows - stored, dict(+own))


def _write(store: Store, series: Series, records: pl.DataFrame) -> int:
    renamed = records.rename({BEST_MATCH: "noaa_ars"}, strict=False)
    return write_records(store, series, renamed, erase=False, one_region=BEST_MATCH in records)


class _Spool:
    """Checked records on disk, by month, so that each month of the store is written once."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._paths = (folder / f"{number}.arrow" for number in count())
        self._pieces: dict[datetime, list[tuple[list[str], Path]]] = defaultdict(list)

    def add(self, records: pl.DataFrame) -> None:
        for (month,), rows in records.group_by(pl.col("time").dt.truncate("1mo")):
            path = next(self._paths)
            try:
                rows.write_ipc(path, compression="lz4")
            except OSError as error:
                raise StoreError(
                    f"Cannot write to {path.parent}: {error}. Point TMPDIR at a disk with room."
                ) from None
            self._pieces[month].append((rows.columns, path))

    def months(self) -> list[datetime]:
        return sorted(self._pieces)

    def read(self, month: datetime) -> Iterator[pl.DataFrame]:
        """In the order of arrival, joining the pieces that have the same columns."""
        for _, pieces in groupby(self._pieces[month], key=lambda piece: piece[0]):
            yield _joined_regions(pl.concat(pl.read_ipc(path.read_bytes()) for _, path in pieces))


def _joined_regions(records: pl.DataFrame) -> pl.DataFrame:
    """Where one file has a row for each region of a record, give each row all of the regions."""
    keys = ["file", *KEY]
    name = BEST_MATCH if BEST_MATCH in records else "noaa_ars"
    if name not in records or records.n_unique(keys) == records.height:
        return records
    regions = pl.col(name).explode(empty_as_null=False).unique().sort()
    joined = records.drop_nulls(name).group_by(keys).agg(regions)
    return records.drop(name).join(joined, keys, "left", maintain_order="left")
