"""Fitting the whole-Sun part, and deciding whether it replaces the one in service."""

import polars as pl

from flarepipe import scores
from flarepipe.inputs.delays import DELAYS
from flarepipe.inputs.past import SunExamples
from flarepipe.model import registry
from flarepipe.model.card import SunPart, overlaps
from flarepipe.model.family import arrays_of, load_into, under
from flarepipe.model.whole_sun import WholeSun
from flarepipe.network.levels import CLASS_LEVELS
from flarepipe.periods import DAY_AHEAD, DAYS, DISK_PERIODS, Period
from flarepipe.training.describe import thresholds
from flarepipe.training.gate import FALSE_REFUSALS, PROOF_FLARING_REGIONS, brier_gain
from flarepipe.training.parts import FILES, SUN_PREFIX, Part, part_digest

#: A part with this share of the days of the one in service need only not be worse.
_COMPARABLE_SHARE = 0.9


def choose_sun_part(examples: SunExamples, serving: Part | None) -> tuple[Part, str]:
    """The part fitted to these examples, or the one in service; and why."""
    own_id = part_digest([examples.features.to_numpy(), examples.levels])
    if serving is None:
        return _fit(examples, own_id), "The whole-Sun part is newly fitted."
    theirs: SunPart = serving.fields["whole_sun"]
    if theirs.id == own_id:
        return serving, "The whole-Sun part has no new data."
    own = _fit(examples, own_id)
    gains = _gains(examples, own, serving)
    blocks, day_ahead = gains.get(DAY_AHEAD, (0, None))
    kept = f"The whole-Sun part of {theirs.days:,} days is kept: one of {examples.days():,} days"
    if any(gain.below_zero for _, gain in gains.values()):
        return serving, f"{kept} is worse on held-back flares."
    if day_ahead and day_ahead.above_zero and blocks >= PROOF_FLARING_REGIONS:
        return own, "The new whole-Sun part is shown better than the one in service."
    is_newer = examples.spans[-1][1] >= theirs.trained[-1][1]
    if not is_newer or examples.days() < _COMPARABLE_SHARE * theirs.days:
        return serving, f"{kept} is not shown better."
    # Days without bulletins cannot show what the loss of a path would cost live forecasts.
    if (_load(serving).fitted & ~_load(own).fitted).any():
        return serving, f"{kept} has too few bulletins. `flarepipe import swpc` loads them."
    return own, "The new whole-Sun part has the newer data, and is not shown worse."


def _fit(examples: SunExamples, part_id: str) -> Part:
    weights = {}
    earlier = examples.issue_times + DISK_PERIODS[-1].end <= examples.held_back_from
    for file, rows in zip(FILES, (earlier, earlier | True), strict=True):
        sun = WholeSun(examples.features.columns)
        sun.fit(examples.features.filter(rows), examples.levels[rows], days=examples.days(rows))
        weights[file] = {f"{SUN_PREFIX}.{key}": a for key, a in arrays_of(sun).items()}
    forecasts = sun.predict(examples.features).values
    record = SunPart(
        id=part_id,
        trained=examples.spans,
        days=examples.days(),
        held_back_from=examples.held_back_from,
        thresholds=thresholds(forecasts, examples.levels[..., CLASS_LEVELS]),
    )
    fields = {"whole_sun": record, "sun_features": examples.features.columns, "delays": DELAYS}
    return Part(fields, weights)


def _gains(
    examples: SunExamples, own: Part, serving: Part
) -> dict[Period, tuple[int, scores.Estimate]]:
    """For each day that can be judged: the fortnights that flared, and the trial's Brier gain."""
    theirs: SunPart = serving.fields["whole_sun"]
    rows, file = examples.issue_times >= examples.held_back_from, registry.WEIGHTS
    # It would win by having seen these days. Its trial weights stand in, if they had not.
    if overlaps(theirs.trained, examples.held_back_from, examples.spans[-1][1]):
        unseen = rows & (examples.issue_times >= theirs.held_back_from)
        rows, file = (unseen, registry.TRIAL_WEIGHTS) if unseen.any() else (rows, file)
    features = examples.features.filter(rows)
    columns = {
        "observed": examples.levels[rows][..., CLASS_LEVELS],
        "p": _load(own, registry.TRIAL_WEIGHTS).predict(features).values,
        "rival_p": _load(serving, file).predict(features).values,
    }
    issues, found = examples.issue_times.filter(rows).to_frame("issue_time"), {}
    for day in DAYS:
        table = issues.with_columns(
            pl.Series(f"{name}_{letter}", values[:, DISK_PERIODS.index(day), index]).fill_nan(None)
            for name, values in columns.items()
            for index, letter in enumerate("cmx")
        )
        if gain := brier_gain(table, scores.fortnights):
            estimate = scores.estimate(gain[1], confidence=1 - FALSE_REFUSALS / len(DAYS))
            found[day] = gain[0]["flaring_regions"], estimate
    return found


def _load(part: Part, file: str = registry.WEIGHTS) -> WholeSun:
    sun = WholeSun(part.fields["sun_features"])
    load_into(sun, under(SUN_PREFIX, part.weights[file]))
    return sun
