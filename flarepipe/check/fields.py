"""Comparing the rows of a reply with the fields, formats and sizes that are expected."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import median
from typing import Any

from flarepipe import times
from flarepipe.sources.retry import JsonRows

NUMBER = r"[-+]?\d+\.?\d*([eE][-+]?\d+)?"
TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z?"
# Real replies have the odd typing error; a change of format spoils most rows.
_MOST_ODD_SHARE = 0.1


@dataclass(frozen=True)
class Field:
    #: What a value that is not blank looks like, as text.
    pattern: str
    #: Whether it may be blank in every row.
    optional: bool = False
    #: The range of the median size of the values, zeros aside. A change of unit leaves it.
    usual: tuple[float, float] | None = None
    #: Another field by which each value is divided first, for one that grows with a region.
    per: str | None = None


def mismatches(rows: JsonRows, fields: Mapping[str, Field]) -> list[str]:
    """Each way in which the rows differ from the fields. Further fields are no mismatch."""
    return [text for name in fields if rows for text in _mismatches(rows, name, fields[name])]


def newest(rows: JsonRows, name: str) -> datetime | None:
    """The latest of a field's readable times."""
    return max(filter(None, (times.readable(row.get(name)) for row in rows)), default=None)


def number(value: Any) -> float | None:
    return float(str(value)) if re.fullmatch(NUMBER, str(value)) else None


def is_common(odd: Sequence[Any], every: Sequence[Any]) -> bool:
    return len(odd) > _MOST_ODD_SHARE * len(every)


def _mismatches(rows: JsonRows, name: str, field: Field) -> Iterator[str]:
    if is_common([row for row in rows if name not in row], rows):
        yield f"the field {name} is missing"
        return
    values = [str(row[name]) for row in rows if row.get(name) not in (None, "", "MISSING")]
    odd = [value for value in values if not re.fullmatch(field.pattern, value)]
    if not values and not field.optional:
        yield f"{name} is blank in every row"
    elif is_common(odd, values):
        yield f"{name} has another format, such as {odd[0][:40]!a}"
    elif field.usual:
        pairs = ((number(r.get(name)), number(r.get(field.per)) if field.per else 1) for r in rows)
        sizes = [abs(value / divisor) for value, divisor in pairs if value and divisor]
        low, high = field.usual
        if sizes and not low <= median(sizes) <= high:
            what = f"{name}/{field.per}" if field.per else name
            expected = f"{low:g} to {high:g}"
            yield f"{what} may have another unit: it is about {median(sizes):.3g}, not {expected}"
