"""The model card: what a model is, what it was trained on, and how it scored."""

from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, computed_field, model_validator

from flarepipe import times
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.flares import coverage
from flarepipe.inputs.delays import GAP, Delays
from flarepipe.model import format1
from flarepipe.model.scaling import Scaling
from flarepipe.periods import Period
from flarepipe.times import HOUR, Span

#: Periods × (C, M, X).
PerTarget = list[list[float]]


class Thresholds(BaseModel):
    """Fixed on the training period, for one scope."""

    #: The event rate: climatology's forecast, and the probability above which TSS counts a yes.
    base_rate: PerTarget
    #: The probability at which HSS was highest.
    hss: PerTarget


class HeldBackScore(BaseModel):
    """Brier skill on the held-back windows, before the model was refitted with them."""

    horizon_hours: int
    flare_class: str
    events: int
    model: float | None
    logistic: float | None


class SunPart(BaseModel):
    """The whole-Sun part, which a later model may take over as it is."""

    id: str
    trained: list[Span]
    days: int
    #: Its trial weights saw nothing after this.
    held_back_from: datetime
    #: For ``periods.DISK_PERIODS``.
    thresholds: Thresholds


class Design(BaseModel):
    """All that is fixed before a model is fitted, and that gives its weights their meaning."""

    family: str
    #: The name and version of the package that offers it, unless that is flarepipe.
    family_package: str | None = None
    #: The family's own options.
    configuration: dict[str, Any]
    spec: DatasetSpec
    #: By scope, ``region`` or ``full_disk``.
    periods: dict[str, list[Period]]
    #: The names of the features that it reads, in order.
    region_features: list[str]
    fallback_features: list[str]
    sun_features: list[str]
    delays: Delays
    #: False for a model that had no windows to learn from. Its regions are all fallbacks.
    reads_records: bool = True
    #: For the family, and for the logistic baselines.
    scaling: Scaling
    baseline_scaling: Scaling

    @property
    def reach(self) -> timedelta:
        """How far past its issue time a forecast looks."""
        return max(period.end for periods in self.periods.values() for period in periods)


class Card(Design):
    format: int = 2
    id: str
    created: datetime
    #: The version of flarepipe that wrote the card.
    code_version: str = "0.2.0"
    #: Per parameter, the 0.1st and 99.9th percentile of the training windows' last values.
    ranges: dict[str, tuple[float, float]] = {}
    thresholds: dict[str, Thresholds]
    dataset: str = "none"
    dataset_fingerprint: str = "none"
    synthetic: bool
    #: None in format 1, whose full disk was fitted with the regions.
    whole_sun: SunPart | None = None
    #: From here on, the fields describe the region part.
    regions_id: str
    regions_trained: list[Span]
    #: The trial weights, which early stopping and the gate judged, saw nothing after this.
    held_back_from: datetime
    #: Whether the trial weights' full disk was fitted, and so can be judged.
    trial_has_disk: bool = True
    windows: int = 0
    days: int = 0
    flaring_regions: int = 0
    seed: int = 0
    device: str = "cpu"
    epochs: int = 0
    train_loss: list[float] = []
    validation_loss: list[float] = []
    scores: list[HeldBackScore] = []
    #: Per parameter, the median of live values over training values at equal USFLUX.
    live_ratios: dict[str, float] = {}
    notes: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, stored: Any) -> Any:
        is_old = isinstance(stored, dict) and "family" not in stored
        return format1.upgrade_card(stored) if is_old else stored

    @property
    def trained(self) -> list[Span]:
        """The times that either part learned from. Forecasts for any other are hindcasts."""
        return self.regions_trained + (self.whole_sun.trained if self.whole_sun else [])

    @computed_field  # type: ignore[prop-decorator]
    @property
    def train_start(self) -> datetime:
        return min(start for start, _ in self.trained)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def train_end(self) -> datetime:
        return max(end for _, end in self.trained)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def years(self) -> list[int]:
        return sorted({int(m[:4]) for span in self.trained for m in times.months_between(*span)})

    @property
    def regions_end(self) -> datetime:
        return self.regions_trained[-1][1]

    @property
    def part_ids(self) -> set[str]:
        return {self.regions_id, *([self.whole_sun.id] if self.whole_sun else [])}

    def trained_on(self, start: datetime, end: datetime) -> bool:
        return overlaps(self.trained, start, end)

    def facts(self) -> list[tuple[str, str]]:
        """The card for a reader, as headings and values."""
        scores = "; ".join(
            f"{s.flare_class}+ {s.horizon_hours} h {s.model:.2f} (logistic {s.logistic:.2f})"
            for s in self.scores
            if s.model is not None and s.logistic is not None
        )
        regions = (
            f"{self.windows:,} {self.spec.series} windows on {self.days:,} days, with "
            f"{self.flaring_regions} regions that flared at class C or above"
            if self.reads_records
            else "flare history alone, without magnetic records"
        )
        epochs = f"{self.epochs} epoch{'s' * (self.epochs != 1)}"
        ratios = ", ".join(f"{name} {ratio:.2f}" for name, ratio in self.live_ratios.items())
        sun, delay = self.whole_sun, self.delays.flare_minutes
        facts = {
            "Model": f"{self.id} ({self.family} family)",
            "Code": ", ".join(
                filter(None, [f"flarepipe {self.code_version}", self.family_package])
            ),
            "Regions trained on": f"{regions}, {spans_text(self.regions_trained)}",
            "Whole Sun trained on": sun and f"{sun.days:,} days, {spans_text(sun.trained)}",
            "Dataset": f"{self.dataset}, fingerprint {self.dataset_fingerprint}",
            "Lead time": f"{GAP // HOUR} hours from a window to its forecast",
            "Flares count": f"for the whole Sun from {delay} minutes after their peak",
            "Flux scale": self.spec.flux_scale,
            "Parameters": ", ".join(self.spec.parameters),
            "Training": f"seed {self.seed}, {epochs}, on {self.device}",
            f"Brier skill from {self.held_back_from:%F}": scores or "too few events to tell",
            "Live over training values at equal flux": ratios or "no live records to compare",
        }
        known = [(heading, value) for heading, value in facts.items() if isinstance(value, str)]
        return known + [("Note", note) for note in self.notes]

    def markdown(self) -> str:
        return "# Model card\n\n" + "".join(f"- **{k}:** {v}\n" for k, v in self.facts())


def overlaps(spans: list[Span], start: datetime, end: datetime) -> bool:
    return any(start < last and end > first for first, last in spans)


def spans_text(spans: list[Span]) -> str:
    joined = coverage.union((start, end, 0) for start, end in spans)
    return " and ".join(f"{start:%F} to {end:%F}" for start, end, _ in joined)


def target_name(scope: str, horizon_hours: int | None, letter: str) -> str:
    """Such as ``24-hour full-disk M+``."""
    horizon = f"{horizon_hours}-hour " if horizon_hours else ""
    return f"{horizon}{scope.replace('_', '-')} {letter.upper()}+"
