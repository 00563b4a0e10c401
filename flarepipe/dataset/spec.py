"""The settings that define a dataset."""

import re
from itertools import chain
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from flarepipe.errors import InputError
from flarepipe.parameters import (
    DEFAULT_PARAMETERS,
    LORENTZ_PARAMETERS,
    PARAMETER_NAME,
    PARAMETER_SETS,
    Series,
)
from flarepipe.settings import FluxScale, Settings

SLOT_SECONDS = 720
SLOTS_PER_HOUR = 5


class DatasetSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    series: Series = "definitive"
    flux_scale: FluxScale = "modern"
    observation_hours: int = Field(12, ge=1, le=120)
    stride_hours: int = Field(1, ge=1, le=240)
    lead_hours: int = Field(0, ge=0, le=120)
    horizons_hours: tuple[int, ...] = Field((12, 24), min_length=1)
    parameters: tuple[str, ...] = Field(DEFAULT_PARAMETERS, min_length=1)

    @field_validator("horizons_hours")
    @classmethod
    def _sorted_horizons(cls, hours: tuple[int, ...]) -> tuple[int, ...]:
        if not all(1 <= h <= 240 for h in hours):
            raise ValueError("each horizon must be from 1 to 240 hours")
        return tuple(sorted(set(hours)))

    @field_validator("parameters")
    @classmethod
    def _known_parameters(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        """Whether the store has a user's own parameter is checked where it is read."""
        sets = (PARAMETER_SETS.get(name, [name]) for name in map(str.upper, given))
        names = tuple(dict.fromkeys(chain.from_iterable(sets)))
        if wrong := [name for name in names if not re.fullmatch(PARAMETER_NAME, name)]:
            raise ValueError(f"{wrong[0]!r} is no parameter's name, such as USFLUX")
        return names

    @classmethod
    def from_settings(
        cls, settings: Settings, kept: "DatasetSpec | None" = None, **overrides: Any
    ) -> Self:
        """The configured dataset. ``kept`` stands in for defaults; None overrides nothing."""
        values = settings.model_dump(include=set(cls.model_fields), exclude_unset=kept is not None)
        values = dict(kept or ()) | values
        try:
            return cls(**values | {k: v for k, v in overrides.items() if v is not None})
        except ValidationError as error:
            faults = "; ".join(f"{e['loc'][0]}: {e['msg']}" for e in error.errors())
            raise InputError(f"Bad dataset setting. {faults}") from None

    @property
    def steps(self) -> int:
        return self.observation_hours * SLOTS_PER_HOUR

    @property
    def min_records(self) -> int:
        """Four slots in five: 48 of 60."""
        return self.steps * 4 // 5

    @property
    def lorentz_parameters(self) -> list[str]:
        """Those that come from cgem.lorentz, which has no near-real-time version."""
        return [name for name in self.parameters if name in LORENTZ_PARAMETERS]

    @property
    def reach_hours(self) -> int:
        """How far past ``obs_end`` the labels look."""
        return self.lead_hours + self.horizons_hours[-1]


class ImportedSpec(DatasetSpec):
    """For instances that were cut elsewhere, with any parameters and any number of steps."""

    instance_steps: int

    @field_validator("parameters")
    @classmethod
    def _known_parameters(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        return given

    @property
    def steps(self) -> int:
        return self.instance_steps
