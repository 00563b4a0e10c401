"""The rows on which methods are compared: for backtests, the track record and the gate alike."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from flarepipe import scores

OURS, SWPC = "flarepipe", "swpc"
#: Our own forecast, made without SWPC's as an input.
WITHOUT_SWPC = "without_swpc"
BASELINES = ("logistic_history", "logistic", "persistence", "climatology")


def probability_column(method: str, letter: str) -> str:
    return f"p_{letter}" if method == OURS else f"{method}_p_{letter}"


class Sample:
    """Of one scope and period's rows, those with an outcome and our forecast for one class.

    Each method in ``required`` must have a forecast too. ``blocks`` numbers the rows that are
    resampled together, which by default are those of a fortnight.
    """

    def __init__(
        self,
        rows: pl.DataFrame,
        letter: str,
        *,
        required: Sequence[str] = (),
        blocks: Callable[[pl.DataFrame], np.ndarray] = scores.fortnights,
    ) -> None:
        needed = [probability_column(method, letter) for method in (OURS, *required)]
        self.rows, self.letter = rows.drop_nulls([f"observed_{letter}", *needed]), letter
        self.observed = self.rows[f"observed_{letter}"].to_numpy()
        self.events = int(self.observed.sum())
        self.blocks = blocks(self.rows) if self.rows.height else np.empty(0, int)

    @cached_property
    def bootstrap(self) -> scores.Bootstrap:
        return scores.Bootstrap(self.blocks)

    def given(self, method: str) -> pl.Series:
        return self.rows[probability_column(method, self.letter)]

    def forecast(self, method: str) -> np.ndarray:
        """The method's probabilities. Unless it is ``required``, climatology fills its gaps."""
        given = self.given(method)
        return (
            given.fill_null(self.given("climatology")) if given.has_nulls() else given
        ).to_numpy()

    def skill(self, method: str) -> np.ndarray:
        """Brier skill on the sample, then on each resample."""
        return scores.brier_skill(self.forecast(method), self.observed, self.bootstrap)

    def reliability(self, method: str) -> list[dict]:
        return scores.reliability(self.forecast(method), self.observed, self.bootstrap)
