"""Reading and checking the SHARP records in a user's file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from flarepipe import tables, times
from flarepipe.errors import InputError
from flarepipe.parameters import (
    ALL_PARAMETERS,
    DEFAULT_PARAMETERS,
    NO_SUCH_KEYWORD,
    Series,
    own_parameters,
)
from flarepipe.sharp.keywords import POSITIONS, quality_flags, region_lists, to_records
from flarepipe.sharp.records import KEY
from flarepipe.tables import FAULT, Tally
from flarepipe.tables.dates import DATE_ORDER_REMEDY, as_text
from flarepipe.tables.numbers import ungrouped

MAX_ROWS = 50_000_000
#: A file with more further columns of numbers than this is a dump of JSOC's keywords.
MOST_OWN_PARAMETERS = 20
_ALIASES = {
    "HARPNUM": ("HARPNUM", "harp", "harp_number", "harp_id"),
    "T_REC": ("T_REC", "T_REC_TAI", "TRUE_TIME", "time", "timestamp", "datetime", "date_time"),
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
BEST_MATCH = "best_match"
# Wide enough for TAI's lead over UTC, and for a spreadsheet that then dropped the seconds.
_SLOT_TOLERANCE = timedelta(seconds=60)
# hmi.sharp_cea_720s[377][2011.02.15_00:00:00_TAI]
_RECORD_NAME = r"\[(\d+)\]\[([^\]]+)\]"
_NRT = re.compile(r"(?i)(?<![a-z])nrt(?![a-z])")


@dataclass(frozen=True)
class ExportOptions:
    """What a user can say about a file that the file does not say itself."""

    series: Series | None
    columns: Mapping[str, str]
    date_order: tables.DateOrder | None
    harp_from_name: bool
    #: The user's own parameters that the file must have. Without any, its few others are kept.
    parameters: Sequence[str] = ()


def read_export(
    path: Path, options: ExportOptions, tally: Tally
) -> Iterator[tuple[Series, pl.DataFrame]]:
    """Batches of a file's sound records, each with its series. ``tally`` gains what was lost."""
    dates, numbers = tables.TimeReader(options.date_order, DATE_ORDER_REMEDY), tables.NumberReader()
    own = _OwnColumns(options.parameters, tally)
    filled: set[str] = set()
    unknown_regions = unknown_quality = 0
    with tables.naming(path):
        for batch in tables.read_batches(path, _layout(options), MAX_ROWS, tally.notes):
            batch = _with_keys_from_names(batch, path, options)
            # JSOC fills a keyword that the series lacks with this.
            texts = batch.select(pl.col(pl.String).exclude("HARPNUM", "T_REC", *own.names))
            batch = batch.drop(text.name for text in texts if (text == NO_SUCH_KEYWORD).any())
            batch = numbers.read(batch, [n for n in (*POSITIONS, *ALL_PARAMETERS) if n in batch])
            batch = tally.keep_sound(_with_quality(_with_keys(own.read(batch, numbers), dates)))
            for series, part in _by_series(batch, path, options.series):
                records = _records(part).hstack(part.select(own.names).get_columns())
                unknown_quality += part["QUALITY"].null_count() if "QUALITY" in part else len(part)
                unknown_regions += sum(c.null_count() for c in records if c.dtype == pl.List)
                filled.update(c.name for c in records if c.null_count() < records.height)
                yield series, records
        tally.require_readable()
        if not filled & {*ALL_PARAMETERS, *POSITIONS.values(), "quality", *options.parameters}:
            raise InputError(
                "it has no SHARP parameter, such as USFLUX, with a number in it. "
                "Name a column with --column, as in --column 'USFLUX=Total flux', or a "
                "parameter of your own with --parameter."
            )
    tally.notes += numbers.notes() + own.notes()
    if filled <= {*KEY, *own.names}:
        return
    if absent := [name for name in DEFAULT_PARAMETERS if name not in filled]:
        tally.notes.append(f"It has no values for {', '.join(absent)}.")
    if unknown_quality:
        tally.notes.append(f"{unknown_quality:,} rows have no QUALITY, and will pass for good.")
    if BEST_MATCH in filled:
        tally.notes.append(
            "Its NOAA_AR names one region of each HARP, so labels will miss the flares of any "
            "others. It never replaces a stored list of several: export NOAA_ARS too."
        )
    elif "noaa_ars" not in filled:
        tally.notes.append("It has no NOAA_ARS, which labels need.")
    if unknown_regions and filled & {BEST_MATCH, "noaa_ars"}:
        tally.notes.append(
            f"It does not tell the regions of {unknown_regions:,} rows, which labels need. "
            "For a patch without any, NOAA_ARS is MISSING or 0."
        )


class _OwnColumns:
    """Reads the user's own parameters, each apart, so that an odd column spoils no other."""

    def __init__(self, required: Sequence[str], tally: Tally) -> None:
        self._required, self._tally = required, tally
        self._readers: dict[str, tables.NumberReader] = {}

    @property
    def names(self) -> list[str]:
        return list(self._readers)

    def read(self, batch: pl.DataFrame, like: tables.NumberReader) -> pl.DataFrame:
        if first := not self._tally.read:
            names = (name for name in own_parameters(batch.columns) if name not in _ALIASES)
            self._readers = {name: tables.NumberReader(like) for name in names}
        for name in self.names:
            try:
                batch = self._readers[name].read(batch, [name])
            except InputError as error:
                if name in self._required or not first:
                    raise
                del self._readers[name]
                self._tally.notes.append(f"{name} is left out after all: {error}")
        return batch

    def notes(self) -> list[str]:
        return [f"{name}: {note}" for name, read in self._readers.items() for note in read.notes()]


def _layout(options: ExportOptions) -> tables.Layout:
    time = ("T_REC", "record_name")
    keys = [time] if options.harp_from_name else [("HARPNUM", "record_name"), time]
    for name in options.parameters:
        if name in _ALIASES or not own_parameters([name]):
            raise InputError(f"--parameter takes a new name of letters and digits, not {name!r}.")
    return tables.Layout(
        _ALIASES | {name: (name,) for name in options.parameters},
        required=[*keys, *((name,) for name in options.parameters)],
        most_others=0 if options.parameters else MOST_OWN_PARAMETERS,
        mapped={name.upper(): column for name, column in options.columns.items()},
        remedy="Name it with --column, as in --column 'T_REC=Observed'. For files that are each "
        "named by the number of their HARP, add --harp-from-name.",
        patterns={"record_name": r"(?i)(hmi\.sharp|cgem\.lorentz)"},
    )


def _with_keys_from_names(batch: pl.DataFrame, path: Path, options: ExportOptions) -> pl.DataFrame:
    """HARPNUM and T_REC where they have no column: from the records' names, or the file's."""
    if "HARPNUM" not in batch and options.harp_from_name:
        numbers = re.findall(r"(?<!\d)\d+(?![\ds])", path.name)  # not the 720s of a series
        if len(numbers) != 1:
            raise InputError("--harp-from-name needs a name with one number, such as 377.csv.")
        batch = batch.with_columns(HARPNUM=pl.lit(numbers[0]))
    return batch.with_columns(
        pl.col("record_name").str.extract(_RECORD_NAME, part).alias(key)
        for part, key in enumerate(("HARPNUM", "T_REC"), 1)
        if key not in batch
    )


def _by_series(
    batch: pl.DataFrame, path: Path, said: Series | None
) -> Iterator[tuple[Series, pl.DataFrame]]:
    """The rows of each series. A record's own name decides, and otherwise what the user said."""
    name = pl.col("record_name") if "record_name" in batch else pl.lit(None, pl.String)
    batch = batch.with_columns(nrt=name.str.contains("(?i)_nrt"))
    for (nrt,), rows in batch.partition_by("nrt", as_dict=True).items():
        series: Series = "nrt" if nrt else "definitive"
        if nrt is not None and said not in (None, series):
            raise InputError(
                f"line {rows[tables.LINE][0]} names its record {rows['record_name'][0][:60]!r}, "
                f"which is not {said}. Leave out --{said}."
            )
        named_so = _NRT.search(f"{path.absolute().parent.name}/{path.name}") or batch["nrt"].any()
        if nrt is None and said is None and named_so:
            raise InputError(
                "its name, its folder's or some records' says near real time, and that series "
                "numbers HARPs differently. Add --nrt, or --definitive if the name is wrong."
            )
        yield said or series, rows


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
    """The store's columns, with ``BEST_MATCH`` for the regions if the file has only NOAA_AR."""
    records = to_records(_with_region_lists(batch))
    if "NOAA_AR" not in batch:
        return records
    given = pl.select(ungrouped(pl.lit(as_text(batch["NOAA_AR"])))).to_series()
    best = region_lists(given, records["time"])
    if "noaa_ars" in records:  # a blank there is no region, if NOAA_AR is 0
        none = pl.when(best.list.len() == 0).then(best)
        return records.with_columns(pl.coalesce("noaa_ars", none))
    several = as_text(batch["NOAA_NUM"]).str.contains("^[2-9]") if "NOAA_NUM" in batch else False
    return records.with_columns(pl.when(several).then(None).otherwise(best).alias(BEST_MATCH))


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
    harpnum, shown = (pl.lit(as_text(column)).fill_null("") for column in given)
    fault = (
        pl.when(pl.col("HARPNUM").fill_null(0) <= 0)
        .then("HARPNUM is not a number such as 377: " + harpnum)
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
