"""The track record: skill over verified forecasts, beside climatology's and persistence's."""

from dataclasses import dataclass

import polars as pl

from flarepipe import console, scores
from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
from flarepipe.verification.sample import OURS, Sample

METHODS = ("flarepipe", "climatology", "persistence")
#: Skill is given from this many days with an event, and as many without. Days are counted and
#: not rows, so that issuing every hour does not turn one flare into 24.
MIN_DAYS = 10
TOO_FEW = "too few to tell"
TITLES = {"live": "Live forecasts", "hindcast": "Hindcasts (made afterwards, not live)"}
SCOPES = {"full_disk": "Full disk", "region": "Regions"}


@dataclass(frozen=True)
class Skill:
    scope: str
    horizon_hours: int
    flare_class: str
    forecasts: int
    events: int
    #: Brier skill by method. Empty where there are too few events to tell.
    brier_skill: dict[str, scores.Estimate]
    reliability: list[dict]

    def text(self, method: str) -> str:
        return self.brier_skill[method].text() if self.brier_skill else TOO_FEW


@dataclass(frozen=True)
class Record:
    """Forecasts that may be scored together: of one mode and flux scale, and all real or none."""

    mode: str
    flux_scale: str
    synthetic: bool
    rows: pl.DataFrame
    skills: list[Skill]

    @property
    def title(self) -> str:
        return TITLES[self.mode]

    @property
    def summary(self) -> str:
        disk = self.rows.filter(scope="full_disk")
        issues = disk["issue_time"].unique()
        text = f"{len(issues):,} issued from {min(issues):%Y-%m-%d} to {max(issues):%Y-%m-%d}"
        unscored = disk.filter(pl.col("p_m").is_null() | pl.col("observed_m").is_null())
        if count := unscored["issue_time"].n_unique():
            text += f"; {count:,} not scored, for lack of probabilities or of a flare list"
        return text

    def skill(self, scope: str, horizon_hours: int, flare_class: str) -> Skill | None:
        wanted = scope, horizon_hours, flare_class
        found = (s for s in self.skills if (s.scope, s.horizon_hours, s.flare_class) == wanted)
        return next(found, None)


def once_per_issue(rows: pl.DataFrame) -> pl.DataFrame:
    """Of several forecasts for one time, the live one, or else that of the last model by id."""
    keys = ["issue_time", "mode", "model_id"]
    issues = rows.select(keys).unique().sort(pl.col("mode") == "live", "model_id")
    chosen = issues.unique("issue_time", keep="last")
    return rows.join(chosen, on=keys, how="semi", maintain_order="left")


def track_records(verified: pl.DataFrame) -> list[Record]:
    """Live records first, then hindcasts. In-sample rows are in neither."""
    records = []
    for mode in TITLES:
        groups = verified.filter(mode=mode).group_by("flux_scale", "synthetic", maintain_order=True)
        for (scale, synthetic), rows in groups:
            rows = once_per_issue(rows)
            parts = rows.sort("scope", "horizon_hours").partition_by("scope", "horizon_hours")
            skills = [_skill(part, letter) for part in parts for letter in "cmx"]
            records.append(Record(mode, scale, synthetic, rows, skills))
    return records


def _skill(rows: pl.DataFrame, letter: str) -> Skill:
    scope, hours = rows.select("scope", "horizon_hours").row(0)
    sample = Sample(rows, letter)
    days = sample.rows["issue_time"].dt.date()
    enough = min(days.filter(sample.observed == y).n_unique() for y in (0, 1)) >= MIN_DAYS
    skill, reliability = {}, []
    if enough and len(set(sample.blocks)) >= scores.MIN_BLOCKS:
        skill = {method: scores.estimate(sample.skill(method)) for method in METHODS}
        reliability = sample.reliability(OURS)
    counts = sample.rows.height, sample.events
    return Skill(scope, hours, letter.upper(), *counts, skill, reliability)


def print_records(records: list[Record]) -> None:
    if not any(record.mode == "live" for record in records):
        console.say("No live forecast has been scored yet.")
    for record in records:
        if record.synthetic:
            console.say(f"\n{SYNTHETIC_NOTICE}")
        console.print_table(
            f"\n{record.title}, {record.flux_scale} flux scale: {record.summary}.\n"
            "Brier skill with 95% intervals:",
            ["Scope", "Period", "Class", "Events", "Scored", *METHODS],
            (
                [
                    *(SCOPES[s.scope], f"{s.horizon_hours} h", f"{s.flare_class}+"),
                    *(s.events, s.forecasts),
                    *(map(s.text, METHODS) if s.brier_skill else [TOO_FEW, None, None]),
                ]
                for s in record.skills
            ),
        )
