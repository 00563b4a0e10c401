"""The track record: skill over verified forecasts, beside SWPC's and that of simple baselines."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import polars as pl

from flarepipe import console, scores
from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
from flarepipe.forecast.schema import DAILY
from flarepipe.store import Store
from flarepipe.verification.files import read_verified
from flarepipe.verification.sample import OURS, SWPC, WITHOUT_SWPC
from flarepipe.verification.standing import MIN_DAYS, TOO_FEW, Standing, standing_of
from flarepipe.verification.sums import RELIABILITY_CLASS, read_sums

TITLES = {
    "daily": "Live forecasts, daily at 00:00 UTC",
    "updates": "Live updates, at all other times",
    "hindcast": "Hindcasts (made afterwards, not live)",
}
SCOPE_NAMES = {"full_disk": "Full disk", "region": "Regions"}
METHOD_NAMES = {
    OURS: "flarepipe",
    WITHOUT_SWPC: "Without SWPC's forecast",
    SWPC: "SWPC",
    "climatology": "Climatology",
    "persistence": "Persistence",
}
HEAD_START = (
    "flarepipe issues at 00:00 UTC, two hours after SWPC does, and may use SWPC's forecast as an "
    "input, so its score without that input is given too."
)


@dataclass(frozen=True, eq=False)
class Skill:
    """The scores of one scope, period and class. Each is worked out when it is first asked for."""

    scope: str
    start_hours: int
    horizon_hours: int
    flare_class: str
    #: Of the rows that have our forecast and an outcome.
    sums: pl.DataFrame

    @property
    def period(self) -> str:
        days, hours = divmod(self.horizon_hours, 24)
        whole_day = not hours and self.horizon_hours - self.start_hours == 24
        return f"Day {days}" if whole_day else f"{self.horizon_hours} h"

    @cached_property
    def overall(self) -> Standing:
        """On every scored row, against climatology."""
        return standing_of(self.sums, [OURS, WITHOUT_SWPC, "persistence"], "climatology")

    @cached_property
    def beside_swpc(self) -> Standing | None:
        """On the rows that SWPC forecast too, against SWPC. None if there are none."""
        shared = self.sums.filter("with_swpc")
        return standing_of(shared, [OURS, WITHOUT_SWPC], SWPC) if shared.height else None

    @cached_property
    def reliability(self) -> list[dict]:
        if self.flare_class != RELIABILITY_CLASS or not self.overall.brier_skill:
            return []
        columns = (self.sums[name].to_numpy() for name in ("bin", "rows", "events", "probability"))
        bootstrap = scores.Bootstrap(self.sums["fortnight"].to_numpy())
        return scores.reliability_of_sums(bootstrap, *columns)


@dataclass(frozen=True, eq=False)
class Record:
    """Forecasts that may be scored together: of one kind and flux scale, and all real or none."""

    #: A key of ``TITLES``.
    kind: str
    flux_scale: str
    synthetic: bool
    sums: pl.DataFrame

    @property
    def title(self) -> str:
        return TITLES[self.kind]

    @property
    def summary(self) -> str:
        first, last = self.sums.select(pl.min("first_issue"), pl.max("last_issue")).row(0)
        # The full disk has one row for each issue and period.
        disk = self.sums.filter(scope="full_disk", flare_class="M").group_by("horizon_hours")
        counts = disk.agg(pl.sum("rows"), unscored=pl.col("rows").filter(~pl.col("scored")).sum())
        issues, unscored = counts.select(pl.max("rows", "unscored").fill_null(0)).row(0)
        text = f"{issues:,} issued from {first:%Y-%m-%d} to {last:%Y-%m-%d}"
        if unscored:
            text += f"; {unscored:,} not scored, for lack of probabilities or of a flare list"
        return text

    @cached_property
    def skills(self) -> list[Skill]:
        return skills_of(self.sums)

    def skill(self, scope: str, horizon_hours: int, flare_class: str) -> Skill | None:
        wanted = scope, horizon_hours, flare_class
        found = (s for s in self.skills if (s.scope, s.horizon_hours, s.flare_class) == wanted)
        return next(found, None)


def skills_of(sums: pl.DataFrame) -> list[Skill]:
    """One for each scope, period and class."""
    keys = "scope", "start_hours", "horizon_hours", "flare_class"
    numbers = sums.drop("kind", "flux_scale", "source", strict=False)
    parts = numbers.partition_by(keys, as_dict=True, include_key=False)
    return [
        Skill(scope, start, end, letter, part.filter("scored"))
        for (scope, start, end, letter), part in sorted(parts.items())
    ]


def track_records(
    store: Store, start: datetime | None = None, end: datetime | None = None
) -> list[Record]:
    """Of the forecasts from about ``start`` on, the periods that were over by ``end``.

    Forecasts are counted by the fortnight, so up to two weeks before ``start`` are included.
    """
    sums = read_sums(store, end)
    if start is not None:
        first = pl.lit(start).dt.epoch("d") // scores.BLOCK_DAYS
        sums = sums.filter(pl.col("fortnight") >= first)
    return records_of(sums)


def records_of(sums: pl.DataFrame) -> list[Record]:
    """In the order of ``TITLES``. In-sample rows are in none."""
    parts = sums.partition_by("kind", "flux_scale", "synthetic", as_dict=True)
    return [
        Record(kind, scale, synthetic, part)
        for wanted in TITLES
        for (kind, scale, synthetic), part in parts.items()
        if kind == wanted
    ]


def recent_outcomes(store: Store, record: Record, start: datetime, end: datetime) -> pl.DataFrame:
    """The record's full-disk rows issued from ``start`` on and over by ``end``, in time order."""
    rows = read_verified(store, start, end, automatic=record.kind == "updates")
    rows = rows.filter(scope="full_disk", flux_scale=record.flux_scale, synthetic=record.synthetic)
    if record.kind == "hindcast":
        return once_per_issue(rows.filter(mode="hindcast"))
    return rows.filter(DAILY if record.kind == "daily" else ~DAILY, mode="live")


def once_per_issue(rows: pl.DataFrame) -> pl.DataFrame:
    """Of several forecasts for one time, the live one, or else that of the last model by id."""
    keys = ["issue_time", "mode", "model_id"]
    issues = rows.select(keys).unique().sort(pl.col("mode") == "live", "model_id")
    chosen = issues.unique("issue_time", keep="last")
    return rows.join(chosen, on=keys, how="semi", maintain_order="left")


def print_records(records: list[Record]) -> None:
    if not any(record.kind != "hindcast" for record in records):
        console.say("No live forecast has been scored yet.")
    for record in records:
        if record.synthetic:
            console.say(f"\n{SYNTHETIC_NOTICE}")
        console.say(f"\n{record.title}, {record.flux_scale} flux scale: {record.summary}.")
        shared = [(skill, skill.beside_swpc) for skill in record.skills if skill.beside_swpc]
        if shared:
            title = f"Brier skill beside SWPC's, on the same rows. {HEAD_START}"
            _print_table(title, shared, [SWPC, OURS, WITHOUT_SWPC], [OURS, WITHOUT_SWPC])
        elif record.kind == "daily":
            console.say("The store has no forecast of SWPC's for these days and this flux scale.")
        overall = [(skill, skill.overall) for skill in record.skills]
        methods = ["climatology", OURS, WITHOUT_SWPC, "persistence"]
        _print_table("\n" * bool(shared) + "Brier skill on all rows:", overall, methods, [OURS])
    if records:
        console.say(
            f"\nIntervals are of 95%. A score needs {MIN_DAYS} days with such a flare, {MIN_DAYS} "
            "without, and six weeks of forecasts."
        )


def _print_table(
    title: str, found: list[tuple[Skill, Standing]], methods: list[str], judged: list[str]
) -> None:
    """The first method is the rival. Those ``judged`` are followed by their lead over it."""
    header = ["Forecast", "Events"]
    for method in methods:
        header += [METHOD_NAMES[method]]
        header += [f"Against {METHOD_NAMES[methods[0]]}"] * (method in judged)
    lines = []
    for skill, standing in found:
        subject = f"{SCOPE_NAMES[skill.scope]}, {skill.period.lower()}, {skill.flare_class}+"
        line: list[object] = [subject, f"{standing.events:,} in {standing.forecasts:,}"]
        for method in methods if standing.brier_skill else ():
            score = standing.brier_skill.get(method)
            line += [score and score.text()] + [standing.lead_text(method)] * (method in judged)
        lines.append(line if standing.brier_skill else [*line, TOO_FEW])
    console.print_table(title, header, lines)
