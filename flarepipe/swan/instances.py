"""Reading SWAN-SF's instance files, whose paths give the label, HARP, times and partition."""

import csv
import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl

from flarepipe import tables
from flarepipe.dataset.spec import SLOT_SECONDS
from flarepipe.errors import InputError
from flarepipe.parameters import ALL_PARAMETERS
from flarepipe.swan.batch import BATCH_VALUES, COPY, FACTS, Batch, imported_spec
from flarepipe.swan.files import instance_files
from flarepipe.times import as_utc

# Windows forbids colons in names, so unpacking there leaves one of these in their place.
_COLON = r"[:_\uf03a-]"
_TIME = rf"\d{{4}}-\d\d-\d\dT\d\d{_COLON}\d\d{_COLON}\d\d"
_SIZE = r"\d{1,2}(?:\.\d{1,4})?"
_SPELLINGS = tuple(
    re.compile(pattern + r"\.csv", re.ASCII)
    for pattern in (
        rf"lab\[(?:NF|FQ)\]_id\[(?P<harp>\d{{1,6}})\]_st\[(?P<start>{_TIME})\]_et\[(?P<end>{_TIME})\]",
        rf"lab\[(?P<letter>[ABCMX])\](?P<size>{_SIZE})@\d+_id\[(?P<harp>\d{{1,6}})\]"
        rf"_st\[(?P<start>{_TIME})\]_et\[(?P<end>{_TIME})\]",
        rf"(?:FQ|(?P<letter>[ABCMX])(?P<size>{_SIZE})@\d+(?:{_COLON}[A-Za-z]+)?)"
        rf"_ar(?P<harp>\d{{1,6}})_s(?P<start>{_TIME})_e(?P<end>{_TIME})",
    )
)
_PARTITION = re.compile(r"partition[ _-]?(\d{1,3})(?!\d)", re.ASCII | re.IGNORECASE)

PARAMETERS = tuple(name for name in ALL_PARAMETERS if name != "AREA_ACR")
SWAN_HORIZON_HOURS = 24
STEPS = 60
_SLOT = timedelta(seconds=SLOT_SECONDS)
_MISSING = {"": "nan", "None": "nan", "NA": "nan", "null": "nan"}
_LAYOUT = tables.Layout(
    {name: (name,) for name in ("Timestamp", *PARAMETERS, "NOAA_AR")},
    [(name,) for name in ("Timestamp", *PARAMETERS)],
    remedy="A SWAN-SF instance has a Timestamp and 24 parameters.",
)


@dataclass(frozen=True)
class InstanceName:
    #: The strongest flare that followed, such as ``M1.0``, or ``Q`` for none.
    goes_class: str
    harpnum: int
    start: datetime
    end: datetime
    #: From the nearest folder or tar file that is named after one.
    partition: int | None


def parse_name(path: str) -> InstanceName:
    name = PurePosixPath(path).name
    match = next(filter(None, (spelling.fullmatch(name) for spelling in _SPELLINGS)), None)
    if match is None:
        raise InputError(
            "this is not named like a SWAN-SF instance, so its label is unknown. Expected a name "
            "such as M1.0@265:Primary_ar115_s2010-08-06T06:36:00_e2010-08-06T18:24:00.csv."
        )
    parts = match.groupdict()
    partitions = _PARTITION.findall(path)
    return InstanceName(
        parts["letter"] + parts["size"] if parts.get("letter") else "Q",
        int(parts["harp"]),
        _time(parts["start"]),
        _time(parts["end"]),
        int(partitions[-1]) if partitions else None,
    )


def _time(text: str) -> datetime:
    try:
        digits = re.sub(r"[^\dT]", "", text)
        return datetime.fromisoformat(digits).replace(tzinfo=UTC)
    except ValueError:
        raise InputError(f"{text} in its name is not a time.") from None


@dataclass(frozen=True)
class Instance:
    name: InstanceName
    #: Parameters × steps, with NaN for what is missing.
    values: np.ndarray
    noaa_ars: list[int] | None


def read_instances(
    paths: Sequence[Path], horizon_hours: int | None, skipped: Counter[str]
) -> Iterator[Batch]:
    spec = imported_spec(PARAMETERS, STEPS, horizon_hours or SWAN_HORIZON_HOURS)
    instances = _distinct(paths, skipped)
    while batch := list(islice(instances, BATCH_VALUES // (len(PARAMETERS) * STEPS))):
        facts = [
            (i.name.harpnum, i.name.end, i.noaa_ars, i.name.partition, i.name.goes_class)
            for i in batch
        ]
        values = np.stack([instance.values for instance in batch])
        yield Batch(spec, pl.DataFrame(facts, FACTS, orient="row"), values)


def _distinct(paths: Sequence[Path], skipped: Counter[str]) -> Iterator[Instance]:
    """Each instance once, since a copy could land on the other side of a random split."""
    seen: dict[tuple[int, datetime], bytes] = {}
    for given in paths:
        found = False
        for path, content in instance_files(given, skipped):
            found = True
            with tables.naming(path):
                instance = parse_instance(parse_name(path), content)
                name = instance.name
                said = f"{name.goes_class} {name.partition}".encode() + instance.values.tobytes()
                digest = hashlib.sha256(said).digest()
                if (name.harpnum, name.end) not in seen:
                    seen[name.harpnum, name.end] = digest
                    yield instance
                elif seen[name.harpnum, name.end] == digest:
                    skipped[COPY] += 1
                else:
                    raise InputError(
                        "another file has the same HARP and times, with a different label, "
                        "partition or values. Import one of them."
                    )
        if not found:
            raise InputError(f"{given} holds no SWAN-SF instances (.csv files).")


def parse_instance(name: InstanceName, content: bytes) -> Instance:
    """Read one file. Each row goes to the step of its timestamp, among the times in the name."""
    if name.end - name.start != (STEPS - 1) * _SLOT:
        raise InputError(f"the times in its name do not span {STEPS} steps of 12 minutes.")
    lines = content.decode("utf-8-sig", errors="replace").splitlines()
    if len(lines) < 2:
        raise InputError("it has no rows.")
    header, *rows = csv.reader(lines, delimiter="\t" if "\t" in lines[0] else ",")
    columns = _columns(tuple(header))
    places = [columns[parameter] for parameter in PARAMETERS]
    values = np.full((STEPS, len(PARAMETERS)), np.nan)
    steps, regions = set(), set()
    for number, cells in enumerate(rows, 2):
        if not cells:
            continue
        if len(cells) != len(header):
            raise InputError(f"line {number} has {len(cells)} cells, and the header {len(header)}.")
        step, rest = divmod(as_utc(cells[columns["Timestamp"]]) - name.start, _SLOT)
        if rest or not 0 <= step < STEPS or step in steps:
            raise InputError(
                f"the time on line {number} is repeated, or is none of the {STEPS} in its name."
            )
        steps.add(step)
        try:
            values[step] = [float(_MISSING.get(cells[at], cells[at])) for at in places]
        except ValueError as error:
            raise InputError(f"line {number}: {str(error)[:100]}.") from None
        if "NOAA_AR" in columns:
            regions.add(cells[columns["NOAA_AR"]].removesuffix(".0"))
    numbers = sorted(int(r) for r in regions if len(r) == 5 and r.isascii() and r.isdigit())
    with np.errstate(over="ignore"):
        return Instance(name, values.T.astype(np.float32), numbers or None)


@lru_cache(maxsize=8)
def _columns(header: tuple[str, ...]) -> dict[str, int]:
    return _LAYOUT.columns(header)
