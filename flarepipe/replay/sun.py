"""The Sun that a replay serves, and reading a real one from an archive (see `docs/replay.md`)."""

import tarfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Self

import polars as pl

from flarepipe import times
from flarepipe.errors import InputError
from flarepipe.frames import UTC_TIME, conform
from flarepipe.sharp.keywords import to_records
from flarepipe.sharp.records import SCHEMA
from flarepipe.swpc.products import is_rsga, parse_rsga
from flarepipe.tables.archives import tar_texts
from flarepipe.times import DAY, Span

FLARE_SCHEMA = pl.Schema(
    {
        "start": UTC_TIME,
        "peak": UTC_TIME,
        "end": UTC_TIME,
        "goes_class": pl.String(),
        "noaa_ar": pl.Int32(),
        "latitude": pl.Float32(),
        "longitude": pl.Float32(),  # west positive
        "satellite": pl.String(),
    }
)
#: Added to a HARP's definitive number to give its near-real-time one.
NRT_NUMBER_OFFSET = 5000
#: No cosmic-ray list, as in nearly every live record.
NRT_QUALITY = 0x400

_REPORT_SUFFIX = "events.txt"
_MAX_TAR_BYTES = 200_000_000


@dataclass(frozen=True)
class Sun:
    """Observations of ``[start, end)``. Use `dataclasses.replace` to vary them."""

    start: datetime
    end: datetime
    #: Definitive and near-real-time records, in the store's schema and sorted by time.
    records: pl.DataFrame
    nrt: pl.DataFrame
    flares: pl.DataFrame
    #: Daily event reports to serve verbatim. Other days' are written from `flares`.
    reports: Mapping[date, bytes] = field(default_factory=dict)
    synthetic: bool = True
    #: The RSGA bulletins of a real Sun, by their day of issue. A synthetic one makes up its own.
    bulletins: Mapping[date, bytes] = field(default_factory=dict)
    #: Flares that show in the X-ray flux and are in no list.
    unlisted: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=FLARE_SCHEMA))
    #: The periods in which GOES measures nothing.
    outages: tuple[Span, ...] = ()

    def with_silent_lists(self, start: datetime, end: datetime) -> Self:
        """No list has the flares that peak in ``[start, end)``, but the X-ray flux shows them."""
        silent = pl.coalesce("peak", "start").is_between(start, end, "left")
        reports = {d: r for d, r in self.reports.items() if not start.date() <= d <= end.date()}
        unlisted = pl.concat([self.unlisted, self.flares.filter(silent)])
        return replace(self, flares=self.flares.filter(~silent), unlisted=unlisted, reports=reports)

    def with_goes_outage(self, start: datetime, end: datetime) -> Self:
        """The lists are silent in ``[start, end)``, and the X-ray flux is 0."""
        return replace(self.with_silent_lists(start, end), outages=(*self.outages, (start, end)))


def archived_sun(folder: Path) -> Sun:
    """The Sun of an archive, for the whole days that its definitive records span."""
    sharp, lists = sorted(folder.glob("sharp/*.parquet")), sorted(folder.glob("flares/*.csv"))
    if not sharp or not lists:
        raise InputError(f"{folder} is no archive: it needs sharp/*.parquet and flares/*.csv.")
    try:
        records = _records([pl.read_parquet(path) for path in sharp], quality=0)
        live = [pl.read_csv(path, infer_schema=False) for path in folder.glob("*/*_nrt.csv")]
        flares = pl.concat(map(_flare_list, lists)).sort("start")
        reports, bulletins = _reports(folder), _bulletins(folder)
    except (pl.exceptions.PolarsError, OSError, ValueError, tarfile.TarError) as error:
        raise InputError(f"Cannot read {folder}: {str(error).splitlines()[0]}") from error

    # Few archives keep the live series, so the definitive records stand in for it.
    renumbered = records.with_columns(
        harpnum=pl.col("harpnum") + NRT_NUMBER_OFFSET, quality=pl.col("quality") | NRT_QUALITY
    )
    nrt = pl.concat([renumbered, *(_records([frame], quality=NRT_QUALITY) for frame in live)])
    # Midnight TAI is half a minute before midnight UTC.
    first, last = (times.floor_day(records["time"][i] + timedelta(minutes=1)) for i in (0, -1))
    end = last + DAY
    nrt = nrt.sort("time", "harpnum")
    return Sun(first, end, records, nrt, flares, reports, synthetic=False, bulletins=bulletins)


def _records(frames: list[pl.DataFrame], *, quality: int) -> pl.DataFrame:
    """The frames as records. JSOC always gives a QUALITY, so ``quality`` fills in for none."""
    records = pl.concat(conform(to_records(frame), SCHEMA) for frame in frames)
    return records.with_columns(pl.col("quality").fill_null(quality)).sort("time", "harpnum")


def _flare_list(path: Path) -> pl.DataFrame:
    flares = pl.read_csv(path, infer_schema=False).select(
        *(
            pl.col(f"{name}_time").str.to_datetime(time_zone="UTC").alias(name)
            for name in ("start", "peak", "end")
        ),
        goes_class="label",
        noaa_ar=pl.col("noaa_ar").cast(pl.Int32).replace(0, None),
        satellite="obs",
    )
    return conform(flares, FLARE_SCHEMA)


def _reports(folder: Path) -> dict[date, bytes]:
    files = {path.name: path.read_bytes() for path in folder.glob(f"*/*{_REPORT_SUFFIX}")}
    for path in folder.glob("replies/swpc/event_reports*.tar.gz"):
        files |= {name: text.encode() for name, text in tar_texts(path, _MAX_TAR_BYTES)}
    return {
        datetime.fromisoformat(name[:8]).date(): text
        for name, text in files.items()
        if name.endswith(_REPORT_SUFFIX)
    }


def _bulletins(folder: Path) -> dict[date, bytes]:
    """By the day of issue, which is not always the one in the file's name."""
    paths = sorted(folder.rglob("*RSGA.tar.gz"))
    texts = (text for path in paths for _, text in tar_texts(path, _MAX_TAR_BYTES))
    return {parse_rsga(text)[-1]["issued"].date(): text.encode() for text in texts if is_rsga(text)}
