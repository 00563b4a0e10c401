"""What a SWAN-SF instance's path says: its label, HARP, times and partition."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import PurePosixPath

from flarepipe.errors import InputError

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
