"""What a user can say about a flare list."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from flarepipe import tables
from flarepipe.errors import InputError
from flarepipe.flares.classes import flux_of
from flarepipe.settings import FluxScale


@dataclass(frozen=True)
class ListOptions:
    """What a user can say about a list that the list does not say itself."""

    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: tables.DateOrder | None = None
    scale: FluxScale | None = None
    start: datetime | None = None
    end: datetime | None = None
    min_class: str | None = None
    #: False for a selection, such as one region's flares, which proves no time quiet.
    #: True for a list that is complete although it looks like one. None goes by the evidence.
    complete: bool | None = None
    #: Importing under a name that was used before revises that list. Default: the file's path.
    name: str | None = None

    def __post_init__(self) -> None:
        if self.start and self.end and self.start >= self.end:
            raise InputError("--start must be before --end.")
        if self.min_class is not None and flux_of(self.min_class) is None:
            raise InputError(f"--min-class {self.min_class!r} is not a class such as C or M1.0.")
