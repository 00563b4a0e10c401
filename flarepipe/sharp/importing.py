"""Loading SHARP exports, in bounded memory. Nothing is stored unless every file can be read."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count, groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from flarepipe import tables, times
from flarepipe.console import progress
from flarepipe.errors import InputError, StoreError
from flarepipe.parameters import ALL_PARAMETERS, DEFAULT_PARAMETERS, NO_SUCH_KEYWORD, Series
from flarepipe.sharp.keywords import POSITIONS, quality_flags, region_lists, to_records
from flarepipe.sharp.records import write_records
from flarepipe.store import Store
from flarepipe.tables import FAULT, Tally
from flarepipe.tables.dates import DATE_ORDER_REMEDY, as_text
from flarepipe.tables.numbers import ungrouped

MAX_FILE_BYTES = 20_000_000_000
MAX_ROWS = 50_000_000
ALIASES = {
    "HARPNUM": ("HARPNUM", "harp", "harp_number", "harp_id"),
    "T_REC": ("T_REC", "T_REC_TAI", "time", "timestamp", "datetime", "date_time"),
    "NOAA_ARS": ("NOAA_ARS", "noaa_regions", "noaa_region", "noaa_number"),
    "NOAA_AR": ("NOAA_AR",),
    "NOAA_NUM": ("NOAA_NUM",),
    "QUALITY": ("QUALITY",),
    **{keyword: (keyword, name) for keyword, name in POSITIONS.items()},
    **{name: (name,) for name in ALL_PARAMETERS},
}
_FIRST_RECORD = datetime(2010, 1, 1, tzinfo=UTC)
_SLOT = "12m"
#: Region lists made from NOAA_AR, which names only one of a HARP's regions.
_BEST_MATCH = "best_match"
# Wide enough for TAI's lead over UTC, and for a spreadsheet that then dropped the seconds.
_SLOT_TOLERANCE = timedelta(seconds=60)


@dataclass(frozen=True)
class SharpImport:
    series: Series
    files: list[Tally]
    #: Records that are new or changed.
    stored: int
    #: Rows that repeat a record in these files or in the store.
    merged: int


def import_sharp(
    store: Store,
    paths: Sequence[Path],
    series: Series | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    date_order: tables.DateOrder | None = None,
) -> SharpImport:
    """Without ``series`` the records are definitive, and a file named as NRT is refused."""
    layout = tables.Layout(
        ALIASES,
        required=(("HARPNUM",), ("T_REC",)),
        mapped={name.upper(): column for name, column in (columns or {}).items()},
        remedy="Name it with --column, as in --column 'T_REC=Observed'.",
    )
    for path in paths:
        with tables.naming(path):
            tables.check_file(path, MAX_FILE_BYTES)
            if series is None and re.search(r"(?i)(?<![a-z])nrt(?![a-z])", path.name):
                raise InputError(
                    "its name says near real time, and that series numbers HARPs differently. "
                    "Add --nrt, or --definitive if the name is wrong."
                )
    series = series or "definitive"
    tallies = [Tally(str(path)) for path in paths]
    with TemporaryDirectory(prefix="flarepipe-") as folder:
        spool = _Spool(Path(folder))
        for path, tally in progress(list(zip(paths, tallies, strict=True)), "Reading"):
            for records in _read_file(path, layout, date_order, tally):
                spool.add(records)
        stored = sum(
            write_records(
                store,
                series,
                records.rename({_BEST_MATCH: "noaa_ars"}, strict=False),
                erase=False,
                tentative=["noaa_ars"] * (_BEST_MATCH in records),
            )
            for month in progress(spool.months(), "Storing")
            for records in spool.read(month)
        )
    sound = sum(tally.read - tally.rejected.total() for tally in tallies)
    return SharpImport(series, tallies, stored, sound - stored)


class _Spool:
    """Checked records on disk, by month, so that each month of the store is written once."""

    def __init__(self, folder: Path) -> None:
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
            yield pl.concat(pl.read_ipc(path.read_bytes()) for _, path in pieces)


def _read_file(
    path: Path, layout: tables.Layout, date_order: tables.DateOrder | None, tally: Tally
) -> Iterator[pl.DataFrame]:
    dates, numbers = tables.TimeReader(date_order, DATE_ORDER_REMEDY), tables.NumberReader()
    filled: set[str] = set()
    unknown_regions = 0
    with tables.naming(path):
        for batch in tables.read_batches(path, layout, MAX_ROWS):
            # JSOC fills a keyword that the series lacks with this.
            batch = batch.drop(
                column.name
                for column in batch.select(pl.col(pl.String).exclude("HARPNUM", "T_REC"))
                if (column == NO_SUCH_KEYWORD).any()
            )
            batch = numbers.read(batch, [n for n in (*POSITIONS, *ALL_PARAMETERS) if n in batch])
            batch = tally.keep_sound(_with_quality(_with_keys(batch, dates)))
            if batch.height:
                records = _records(batch)
                unknown_regions += sum(c.null_count() for c in records if c.dtype == pl.List)
                filled.update(c.name for c in records if c.null_count() < records.height)
                yield records
        tally.require_readable()
        if not filled & {*ALL_PARAMETERS, *POSITIONS.values(), "quality"}:
            raise InputError(
                "it has no SHARP parameter, such as USFLUX, with a number in it. "
                "Name a column with --column, as in --column 'USFLUX=Total flux'."
            )
    tally.notes += numbers.notes()
    if absent := [name for name in DEFAULT_PARAMETERS if name not in filled]:
        tally.notes.append(f"It has no values for {', '.join(absent)}.")
    if _BEST_MATCH in filled:
        tally.notes.append(
            "Its NOAA_AR names one region of each HARP, so labels will miss the flares of any "
            "others. It is used only where the store has no NOAA_ARS: export that too."
        )
    elif "noaa_ars" not in filled:
        tally.notes.append("It has no NOAA_ARS, which labels need.")
    if unknown_regions and filled & {_BEST_MATCH, "noaa_ars"}:
        tally.notes.append(
            f"It does not tell the regions of {unknown_regions:,} rows, which labels need. "
            "For a patch without any, NOAA_ARS is MISSING or 0."
        )


def _with_quality(batch: pl.DataFrame) -> pl.DataFrame:
    """Reject a row whose flags are unreadable: unknown quality would pass for good."""
    if "QUALITY" not in batch:
        return batch
    text = pl.lit(as_text(batch["QUALITY"]))
    bare = text.str.replace(r"[.,]0{1,2}$", "")
    grouped = bare.str.contains(r"^-?\d{1,3}([,.\s'’]\d{3})+$")
    flags = quality_flags(
        pl.when(grouped).then(bare.str.replace_all(r"[^-\d]", "")).otherwise(bare)
    )
    unreadable = flags.is_null() & ~tables.is_blank(text)
    fault = pl.when(unreadable).then("QUALITY is not like 0x00010400 or 66560: " + text)
    return batch.with_columns(pl.coalesce(FAULT, fault), QUALITY=flags)


def _records(batch: pl.DataFrame) -> pl.DataFrame:
    records = to_records(_with_region_lists(batch))
    if "NOAA_AR" not in batch:
        return records
    given = pl.select(ungrouped(pl.lit(as_text(batch["NOAA_AR"])))).to_series()
    best = region_lists(given, records["time"])
    if "noaa_ars" in records:  # a blank there is no region, if NOAA_AR is 0
        none = pl.when(best.list.len() == 0).then(best)
        return records.with_columns(pl.coalesce("noaa_ars", none))
    several = as_text(batch["NOAA_NUM"]).str.contains("^[2-9]") if "NOAA_NUM" in batch else False
    return records.with_columns(pl.when(several).then(None).otherwise(best).alias(_BEST_MATCH))


def _with_keys(batch: pl.DataFrame, dates: tables.TimeReader) -> pl.DataFrame:
    """HARPNUM as a number, T_REC as its slot in TAI, and a fault where either is unreadable.

    Slots are 12 minutes apart and TAI leads UTC by under 40 s, so the nearest slot is the right
    one whichever of the two an export is in, and whatever it claims.
    """
    given = batch.select("HARPNUM", "T_REC")
    batch = dates.read(batch, ["T_REC"]).with_columns(
        ungrouped(pl.lit(as_text(given["HARPNUM"]))).cast(pl.Int32, strict=False).alias("HARPNUM")
    )
    time, slot = pl.col("T_REC"), pl.col("T_REC").dt.round(_SLOT)
    shown = pl.lit(as_text(given["T_REC"])).fill_null("")
    fault = (
        pl.when(pl.col("HARPNUM").fill_null(0) <= 0)
        .then(
            "HARPNUM is not a number such as 377: "
            + pl.lit(as_text(given["HARPNUM"])).fill_null("")
        )
        .when(time.is_null())
        .then("T_REC is not a time such as 2011.02.15_00:00:00_TAI: " + shown)
        .when(~time.is_between(_FIRST_RECORD, times.now()))
        .then("T_REC is in the future or before SDO: " + shown)
        .when((time - slot).abs() > _SLOT_TOLERANCE)
        .then("T_REC is not on a 12-minute slot: " + shown)
    )
    if given["T_REC"].dtype == pl.Date or (
        given["T_REC"].dtype == pl.String
        and batch["T_REC"].is_not_null().any()
        and not given["T_REC"].str.contains(r":|\d{12}|[T_ ]\d{4}").any()
    ):
        raise InputError("its T_REC column has dates without a time of day.")
    return batch.with_columns(pl.coalesce(FAULT, fault), slot.dt.replace_time_zone(None))


def _with_region_lists(batch: pl.DataFrame) -> pl.DataFrame:
    """Undo what spreadsheets do to a list such as ``12187,12191``, or mark it as unknown."""
    if batch.schema.get("NOAA_ARS") != pl.String:
        return batch
    text = ungrouped(pl.col("NOAA_ARS")).str.replace_all(r"[;|]|\.(\d{4})", ",$1")
    # Read as a decimal, 12187,12190 loses its last zero; regrouped, it has threes of digits.
    mangled = text.str.contains(r"\d{5},\d{1,4}\b|\d,\d{1,3}\b")
    distinct = batch.select(pl.col("NOAA_ARS").unique())
    tidy = distinct.select(pl.when(mangled).then(pl.lit("?")).otherwise(text))
    return batch.with_columns(pl.col("NOAA_ARS").replace(distinct.to_series(), tidy.to_series()))
