"""Methods scored on the same rows, with each one's lead over a rival and a verdict on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import polars as pl

from flarepipe import scores
from flarepipe.verification.sample import OURS

#: Skill is given from this many days with an event, and as many without. Days are counted and
#: not rows, so that issuing every hour does not turn one flare into 24.
MIN_DAYS = 10
BETTER, WORSE, TOO_CLOSE, TOO_FEW = "better", "worse", "too close to tell", "too few to tell"
_SHORTEST = timedelta(days=scores.BLOCK_DAYS * (scores.MIN_BLOCKS - 1))


@dataclass(frozen=True)
class Standing:
    forecasts: int
    events: int
    #: By method. Empty where there are too few events to tell.
    brier_skill: dict[str, scores.Estimate] = field(default_factory=dict)
    #: Each method's skill minus the rival's, with the interval of that paired difference.
    lead: dict[str, scores.Estimate] = field(default_factory=dict)

    def verdict(self, method: str = OURS) -> str:
        """Better or worse than the rival only if the whole interval says so."""
        if (lead := self.lead.get(method)) is None or lead.low is None:
            return TOO_FEW
        return BETTER if lead.above_zero else WORSE if lead.below_zero else TOO_CLOSE

    def lead_text(self, method: str) -> str | None:
        """Such as ``better: 0.052 [0.01, 0.09]``. None where there is no such score."""
        lead = self.lead.get(method)
        return f"{self.verdict(method)}: {lead.text()}" if lead else None


def standing_of(sums: pl.DataFrame, methods: Sequence[str], rival: str) -> Standing:
    """From the ``sums`` of the scored rows of one period and class. See ``sums.add_up``.

    A method that has no forecast in any of the rows is left out.
    """
    columns = {column.name: column.to_numpy() for column in sums.get_columns()}
    counts = int(columns["rows"].sum()), int(columns["events"].sum())
    if not _enough(columns):
        return Standing(*counts)
    bootstrap = scores.Bootstrap(columns["fortnight"])
    rows, events = (bootstrap.sums(columns[name]) for name in ("rows", "events"))
    skill = {
        method: scores.brier_skill_of_sums(bootstrap.sums(columns[f"error_{method}"]), events, rows)
        for method in (*methods, rival)
        if columns[f"given_{method}"].any()
    }
    ahead = [method for method in methods if method in skill and rival in skill]
    return Standing(
        *counts,
        {method: scores.estimate(draws) for method, draws in skill.items()},
        {method: scores.estimate(skill[method] - skill[rival]) for method in ahead},
    )


def _enough(sums: dict[str, np.ndarray]) -> bool:
    fortnights, block = np.unique(sums["fortnight"], return_inverse=True)
    if len(fortnights) < scores.MIN_BLOCKS:
        return False
    for name in "event_days", "quiet_days":
        days = np.zeros(len(fortnights), np.int32)
        np.bitwise_or.at(days, block, sums[name])
        if np.bitwise_count(days).sum() < MIN_DAYS:
            return False
    return bool(sums["last_issue"].max() - sums["first_issue"].min() >= _SHORTEST)
