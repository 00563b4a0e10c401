"""Counting the rows of a file that were read and rejected, and why."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from flarepipe.errors import InputError
from flarepipe.tables.reading import FAULT, LINE

# With more rows than this unreadable, the file is being misread, and none of it is trusted.
_MAX_UNREADABLE_SHARE = 0.5


@dataclass
class Tally:
    """What became of one file's rows, and the notes to show its user."""

    name: str
    read: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    #: For each reason, where it first applied.
    examples: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def keep_sound(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Count the rows, and return those without a fault.

        A fault is a reason, optionally followed by a colon and the value at fault.
        """
        self.read += rows.height
        faults = rows.select(LINE, parts=pl.col(FAULT).str.splitn(": ", 2)).unnest("parts")
        reasons = faults.drop_nulls("field_0").group_by("field_0", maintain_order=True)
        for reason, count, line, value in reasons.agg(pl.len(), pl.all().first()).iter_rows():
            self.rejected[reason] += count
            place = f"line {line}" if isinstance(line, int) else line
            self.examples.setdefault(reason, f"{place}: {value[:40]!r}" if value else place)
        return rows.filter(pl.col(FAULT).is_null())

    def reasons(self) -> list[str]:
        return [
            f"{count:,} rejected: {reason} (first at {self.examples[reason]})"
            for reason, count in self.rejected.most_common()
        ]

    def require_readable(self, *harmless: str) -> None:
        """Refuse a file that is mostly unreadable. Rows rejected as ``harmless`` do not count."""
        skipped = sum(self.rejected[reason] for reason in harmless)
        unreadable = self.rejected.total() - skipped
        if self.read == skipped or unreadable > _MAX_UNREADABLE_SHARE * (self.read - skipped):
            raise InputError(
                f"too few of its {self.read:,} rows can be used. {'; '.join(self.reasons())}."
            )
