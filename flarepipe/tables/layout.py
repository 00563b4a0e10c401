"""Which column of a table holds which field."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from flarepipe.errors import InputError

Cells = Sequence[str]
#: For each field, the positions of the columns that it is read from.
Columns = dict[str, list[int]]

_MOST_NAMES_SHOWN = 40
_UNIT = re.compile(r"[(\[].*?[)\]]")
#: What a cell without a value holds.
BLANK = r"[-–/:?\s]*|na[nt]|n/?a|#n/a|<na>|null|none|missing|unk(nown)?"
_NUMBER_OR_BLANK = re.compile(rf"[-−+]?([\d.,]+(e[-+]?\d+)?%?|inf)|{BLANK}", re.I)
# pandas calls a column without a heading "Unnamed: 0".
_OTHER_FIELD = re.compile(r"(?!UNNAMED_)[A-Z][A-Z0-9_]{0,39}")
_OTHER_ZONE = re.compile(
    r"\b(local|([ECMP]|A[ECW]|NZ)[SD]T|[CE]ES?T|[BIJK]ST|MSK|(UTC?|GMT) ?[+-] ?0?[1-9]\d*)\b"
    r"|[(\[](?!date|univ|coord|zulu|UT|GMT|TAI)[a-z ]+ time[)\]]",
    re.I,
)


@dataclass(frozen=True)
class Layout:
    """The columns to look for. Case, spaces, punctuation and units in brackets are ignored."""

    #: For each field, the names it goes by. Where a file has several, the first listed wins.
    aliases: Mapping[str, Sequence[str]]
    #: Groups of fields; a file needs one field of each group.
    required: Sequence[Sequence[str]]
    #: The user's own names for fields, which must be there.
    mapped: Mapping[str, str] = field(default_factory=dict)
    #: What to do about a missing column.
    remedy: str = "Rename the column."
    #: What a field's values start with. A column with such values wins over one with a better
    #: name, and a field without aliases is found by its values alone.
    patterns: Mapping[str, str] = field(default_factory=dict)
    #: Fields that are read from all of their columns: each row gives the first that it fills.
    pooled: Collection[str] = ()
    #: If at most so many other columns hold numbers, each is a field too, named by `field_name`.
    most_others: int = 0

    def __post_init__(self) -> None:
        if unknown := [name for name in self.mapped if name not in self.aliases]:
            raise InputError(f"{unknown[0]!r} is not one of {', '.join(self.aliases)}.")

    def find(self, header: Cells) -> dict[str, list[list[int]]]:
        """For each field that the header names, the positions of each name, best name first."""
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(header):
            positions.setdefault(_bare_name(name), []).append(position)
        own = {name: _bare_name(column) for name, column in self.mapped.items()}
        found = {}
        for name, aliases in self.aliases.items():
            usual = dict.fromkeys(a for a in map(_bare_name, aliases) if a not in own.values())
            if present := [a for a in ([own[name]] if name in own else usual) if a in positions]:
                found[name] = [positions[alias] for alias in present]
        return found

    def fits(self, header: Cells) -> bool:
        """Whether the header names the required fields."""
        found = self.find(header).keys()
        return all(found & set(group) for group in self.required)

    def columns(self, header: Cells) -> dict[str, int]:
        """The position of each field's best column, going by the names alone."""
        return {name: positions[0] for name, positions in self.choose(header, []).items()}

    def choose(self, header: Cells, first_rows: Sequence[Cells]) -> Columns:
        """The columns to read. Refuses a table that lacks a required field or has one twice."""
        found = self.find(header)
        for name, pattern in self.patterns.items():
            anywhere = [] if name in self.aliases else [[at] for at in range(len(header))]
            if fitting := [
                positions
                for positions in found.get(name, anywhere)
                if any(re.match(pattern, row[positions[0]].strip()) for row in first_rows)
            ]:
                found[name] = fitting
        self._require(found.keys(), header)
        columns = {}
        for name, choices in found.items():
            if name not in self.pooled and len(best := choices[0]) > 1:
                raise InputError(
                    f"columns {best[0] + 1} and {best[1] + 1} could both be {name}. "
                    "Rename or remove one."
                )
            chosen = choices if name in self.pooled else choices[:1]
            columns[name] = [at for positions in chosen for at in positions]
        return columns | self._others(header, first_rows)

    def _others(self, header: Cells, first_rows: Sequence[Cells]) -> Columns:
        if not self.most_others:
            return {}
        known = {at for found in self.find(header).values() for named in found for at in named}
        names = [field_name(name) for name in header]
        others = {
            name: [at]
            for at, name in enumerate(names)
            if at not in known and name not in self.aliases and names.count(name) == 1
            if _OTHER_FIELD.fullmatch(name)
            if all(_NUMBER_OR_BLANK.fullmatch(row[at].strip()) for row in first_rows)
        }
        return others if len(others) <= self.most_others else {}

    def _require(self, found: Collection[str], header: Cells) -> None:
        seen = f"[{_listed([_shown(header, at) for at in range(len(header))])}]"
        absent = [group for group in self.required if not set(group) & set(found)]
        numeric = sum(name.strip()[:1].isdigit() for name in header)
        if absent and 2 * numeric > len(header):
            raise InputError(
                f"it has no header: it starts with {seen}. "
                "Add a first line with the name of each column."
            )
        for name, column in self.mapped.items():
            if name not in found:
                raise InputError(f"there is no column {column!r}. Found {seen}.")
        if absent:
            raise InputError(f"no column for {' or '.join(absent[0])} in {seen}. {self.remedy}")


def field_name(heading: str) -> str:
    """``Ising energy (erg)`` as ``ISING_ENERGY``."""
    return re.sub(r"\W+", "_", _UNIT.sub("", heading).strip()).upper()


def describe(header: Cells, columns: Columns) -> list[str]:
    """Notes that say which column was taken for each field, and which were left out."""
    taken = (
        f"{name}={' or '.join(_shown(header, at) for at in positions)}"
        for name, positions in columns.items()
    )
    used = {at for positions in columns.values() for at in positions}
    left_out = [_shown(header, at) for at in range(len(header)) if at not in used]
    return [
        f"Columns taken: {', '.join(taken)}.",
        f"Columns left out: {_listed(left_out) or 'none'}.",
    ]


def _shown(header: Cells, position: int) -> str:
    name = header[position].strip()
    return repr(name[:60]) if name else f"column {position + 1}"


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES_SHOWN
    return ", ".join(names[:_MOST_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


@lru_cache(maxsize=1024)
def _bare_name(name: str) -> str:
    """A column's name without case, punctuation, units or a closing ``UTC``."""
    if not _OTHER_ZONE.search(name):  # such a column must not pass for one in UTC
        name = _UNIT.sub("", name)
    return re.sub(r"[\W_]+", "", re.sub(r"[ _]utc?\s*$", "", name.casefold()))
