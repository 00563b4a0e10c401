"""The Sun as a folder of real files records it. `docs/replay.md` gives the layout."""

import tarfile
from datetime import date, datetime, timedelta
from pathlib import Path

import polars as pl

from flarepipe import times
from flarepipe.errors import InputError
from flarepipe.frames import conform
from flarepipe.replay.sun import FLARE_SCHEMA, NRT_NUMBER_OFFSET, NRT_QUALITY, Sun
from flarepipe.sharp.keywords import to_records
from flarepipe.sharp.records import SCHEMA
from flarepipe.swpc.products import is_rsga, parse_rsga
from flarepipe.tables.archives import tar_texts
from flarepipe.times import DAY

_REPORT_SUFFIX = "events.txt"
_MAX_TAR_BYTES = 200_000_000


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
