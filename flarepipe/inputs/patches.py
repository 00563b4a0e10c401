"""The patches of one SHARP series as they stood at each issue time."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from flarepipe.dataset.spec import SLOT_SECONDS, DatasetSpec
from flarepipe.dataset.windows import (
    BEYOND_LIMB,
    count_records,
    cut_windows,
    describe_patches,
    fills_a_slot,
    record_columns,
)
from flarepipe.frames import attach
from flarepipe.inputs.delays import GAP, STALE_AFTER
from flarepipe.inputs.status import Status
from flarepipe.parameters import Series
from flarepipe.sharp.records import NUMBERED, read_records
from flarepipe.sharp.screen import LOOK_BACK, parameter_bits, screen
from flarepipe.store import Store
from flarepipe.times import HOUR, SECOND

#: How long a patch, or a region known only by its flares, stays listed after its last sign of
#: life. In that time the Sun turns a region from 70° to just behind the limb.
LISTED_FOR = timedelta(hours=48)
IS_STALE = pl.col("issue_time") - pl.col("data_end") > STALE_AFTER
_HARMLESS_REJECTIONS = 2


@dataclass(frozen=True)
class Patches:
    #: One row per issue time and HARP. `fallback` is null where there is a window.
    rows: pl.DataFrame
    records: pl.DataFrame

    def windows(self, rows: pl.DataFrame, spec: DatasetSpec) -> np.ndarray:
        return cut_windows(self.records, rows, spec).transpose(1, 0, 2)


def find_patches(store: Store, series: Series, spec: DatasetSpec, issues: pl.DataFrame) -> Patches:
    """Every patch with a record in the two days before each issue's cutoff."""
    lookback = max(LISTED_FOR, timedelta(hours=spec.observation_hours) + STALE_AFTER)
    first, last = issues["issue_time"][0] - GAP, issues["issue_time"][-1] - GAP
    span = first - lookback - LOOK_BACK, last + SECOND
    screened = screen(read_records(store, series, *span, columns=record_columns(spec)))
    records = screened.filter(fills_a_slot(spec.parameters))
    last_slot = (pl.col("issue_time") - GAP).dt.truncate(f"{SLOT_SECONDS}s")
    lives = screened.group_by("harpnum").agg(born=pl.col("time").min(), gone=pl.col("time").max())
    newest = screened.select(
        "harpnum",
        seen="time",
        data_end=pl.when(fills_a_slot(spec.parameters)).then("time").forward_fill().over("harpnum"),
        flux="USFLUX",
        last_unnumbered=pl.when(~NUMBERED).then("time").forward_fill().over("harpnum"),
    )
    rows = (
        issues.select("issue_time", last_slot=last_slot)
        .join(lives, how="cross")
        .filter(pl.col("last_slot").is_between("born", pl.col("gone") + LISTED_FOR))
        .sort("harpnum", "issue_time")
        .join_asof(
            newest, left_on="last_slot", right_on="seen", by="harpnum", check_sortedness=False
        )
        .filter(pl.col("last_slot") - pl.col("seen") < LISTED_FOR)
        # A frozen patch stays listed, however long ago its records last changed.
        .with_columns(pl.max_horizontal("data_end", pl.col("last_slot") - LISTED_FOR))
    )
    rows = describe_patches(rows, screened, spec, at="seen")
    rows = _add_rejections(
        rows.with_columns(obs_end=_newest_window(rows, records, spec)), screened, spec
    )
    fallback = (
        pl.when(IS_STALE)
        .then(pl.lit(Status.STALE.value))
        .when(BEYOND_LIMB)
        .then(pl.lit(Status.LIMB.value))
        .when(pl.col("obs_end").is_null())
        .then(pl.lit(Status.TOO_FEW_RECORDS.value))
    )
    # Flares from before the patch had its number may be listed under none.
    newly_numbered = (pl.col("last_slot") - pl.col("last_unnumbered") < LISTED_FOR).fill_null(False)
    rows = rows.with_columns(fallback=fallback, newly_numbered=newly_numbered)
    rows = rows.drop("last_slot", "born", "gone", "seen", "last_unnumbered")
    return Patches(rows.with_columns(series=pl.lit(series)), records)


def _add_rejections(rows: pl.DataFrame, screened: pl.DataFrame, spec: DatasetSpec) -> pl.DataFrame:
    """Add what the screen did to each row's records, from the start of its window on.

    ``rejected`` has the bits of the parameters, ``frozen`` marks repeated records, and
    ``doubtful`` says that what stands in for them may have moved the forecast.
    """
    bits = pl.col("rejected") & parameter_bits(spec.parameters)
    start = pl.coalesce("obs_end", "last_slot") - timedelta(hours=spec.observation_hours)
    # JSOC zeroes R_VALUE routinely, and the other parameters estimate it well.
    telling = ((bits & parameter_bits(set(spec.parameters) - {"R_VALUE"})) > 0) | ~pl.col("usable")
    found = (
        screened.filter((bits > 0) | ~pl.col("usable"))
        .select("harpnum", "time", "rejected", "usable")
        .join(rows.select("harpnum", "last_slot", start=start).with_row_index(), on="harpnum")
        .filter(pl.col("time").is_between("start", "last_slot", closed="right"))
        .group_by("index")
        .agg(
            rejected=bits.bitwise_or(),
            frozen=(~pl.col("usable") & (bits == 0)).any(),
            doubtful=telling.sum() > _HARMLESS_REJECTIONS,
        )
    )
    return attach(rows, found)


def _newest_window(rows: pl.DataFrame, records: pl.DataFrame, spec: DatasetSpec) -> pl.Series:
    """The end of the newest window with enough records, going back by hours until it is stale."""
    hours = range((STALE_AFTER - GAP) // HOUR + 1)
    ends = [rows["last_slot"] - timedelta(hours=back) for back in hours]
    candidates = pl.concat(rows.select("harpnum", obs_end=end) for end in ends)
    enough = count_records(records, candidates, spec).reshape(len(ends), -1) >= spec.min_records
    usable = (pl.when(pl.Series(ok)).then(end) for ok, end in zip(enough, ends, strict=True))
    return pl.select(pl.coalesce(*usable)).to_series()
