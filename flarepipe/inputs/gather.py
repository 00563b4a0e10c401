"""All that was known before each issue time: the inputs of live forecasts and backtests alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import groupby, islice

import numpy as np
import polars as pl

from flarepipe.dataset.spec import DatasetSpec
from flarepipe.dataset.windows import BEYOND_LIMB
from flarepipe.flares.catalogue import Catalogue, load_catalogue
from flarepipe.frames import UTC_TIME
from flarepipe.inputs.cases import Cases
from flarepipe.inputs.delays import DELAYS, GAP, Delays
from flarepipe.inputs.features import fallback_features, region_features, sun_features
from flarepipe.inputs.history import HISTORY_DAYS
from flarepipe.inputs.numbered import add_numbered_regions, recent_flares
from flarepipe.inputs.patches import IS_STALE, find_patches
from flarepipe.inputs.status import Status
from flarepipe.parameters import SERIES, SIZEABLE_FLUX, Series, own_parameters
from flarepipe.sharp.own import stored_parameters
from flarepipe.store import Store

#: The days of SHARP records that a live forecast may read.
RECORD_DAYS = 3
_MOST_MISSING = 1 / 3
_ISSUES_AT_ONCE = 400


@dataclass(frozen=True)
class Inputs:
    #: One row per issue time. `fallback` says why the regions tell nothing, where they don't.
    #: `flares_elsewhere` marks a Sun with only small patches, and a flare that is none of theirs.
    issues: pl.DataFrame
    sun_features: pl.DataFrame
    #: One row per issue time and region; `issue` is its row in `issues`.
    regions: pl.DataFrame
    region_features: pl.DataFrame
    #: Windows × parameters × steps in JSOC's units, for the regions whose `fallback` is null.
    windows: np.ndarray

    @cached_property
    def has_window(self) -> np.ndarray:
        return self.regions["fallback"].is_null().to_numpy()

    @property
    def regions_describe_disk(self) -> np.ndarray:
        """Per issue. A Sun without regions is described as well as any: their rates are zero."""
        fallback = self.issues["fallback"].fill_null(Status.NO_REGIONS.value)
        return (fallback == Status.NO_REGIONS.value).to_numpy()

    @cached_property
    def cases(self) -> Cases:
        """The regions that have a window."""
        rows, features = (f.filter(self.has_window) for f in (self.regions, self.region_features))
        return Cases(rows, self.windows, features)


def catalogue_for(store: Store, spec: DatasetSpec, first: datetime, end: datetime) -> Catalogue:
    """The flares up to ``end``, from as far back as a forecast issued at ``first`` looks."""
    start = first - GAP - timedelta(days=HISTORY_DAYS)
    return load_catalogue(store, spec.flux_scale, start, end)


def in_batches(issue_times: Sequence[datetime]) -> Iterator[list[datetime]]:
    """Ascending issue times, as many at once as ``gather`` can take: within a quarter of a year."""
    for _, quarter in groupby(issue_times, lambda time: (time.year, (time.month - 1) // 3)):
        while batch := list(islice(quarter, _ISSUES_AT_ONCE)):
            yield batch


def gather(
    store: Store,
    spec: DatasetSpec,
    issue_times: Sequence[datetime],
    catalogue: Catalogue | None = None,
    delays: Delays = DELAYS,
    *,
    with_records: bool = True,
) -> Inputs:
    """Inputs for ascending issue times. Each depends only on what was known by then."""
    catalogue = catalogue or catalogue_for(store, spec, issue_times[0], issue_times[-1])
    issues = pl.DataFrame({"issue_time": issue_times}, {"issue_time": UTC_TIME})
    usable = _series_with_parameters(store, spec)
    patches = {series: find_patches(store, series, spec, issues) for series in usable}
    rows = _one_series_per_issue(pl.concat(found.rows for found in patches.values()))
    flares = recent_flares(catalogue, issues, delays)
    rows, spotless = add_numbered_regions(
        store, rows if with_records else rows.clear(), issues, flares
    )
    rows = rows.join(issues.with_row_index("issue"), on="issue_time")
    rows = rows.sort("issue", "harpnum", pl.col("noaa_ars").list.first(), nulls_last=True)

    with_window = rows.filter(pl.col("fallback").is_null())
    windows = np.empty((with_window.height, len(spec.parameters), spec.steps), np.float32)
    for series, found in patches.items():
        if (chosen := (with_window["series"] == series).to_numpy()).any():
            windows[chosen] = found.windows(with_window.filter(chosen), spec)

    rows, windows = _drop_incomplete_windows(rows, windows)

    features, has_history = region_features(rows, catalogue)
    features = features.hstack(fallback_features(rows))
    rows = rows.with_columns(has_history=has_history)
    sun, history = sun_features(store, issues["issue_time"], catalogue, spec.flux_scale, delays)
    no_region = flares.filter(pl.col("noaa_ar").is_null())["issue_time"]
    unowned = pl.col("issue_time").is_in(no_region.implode())
    issues = issues.hstack(history).with_columns(spotless=spotless, flares_elsewhere=unowned)
    return Inputs(_add_disk_fallback(issues, rows), sun, rows, features, windows)


def _series_with_parameters(store: Store, spec: DatasetSpec) -> Sequence[Series]:
    """The series that can give all of the parameters or, if none can, both."""
    if spec.lorentz_parameters:
        return ["definitive"]
    own = set(own_parameters(spec.parameters))
    return [s for s in SERIES if own and own <= set(stored_parameters(store, s))] or SERIES


def _drop_incomplete_windows(
    rows: pl.DataFrame, windows: np.ndarray
) -> tuple[pl.DataFrame, np.ndarray]:
    """Make a fallback of each row that lacks many parameters: estimated, they would look quiet."""
    incomplete = np.isnan(windows[:, :, -1]).mean(axis=1) > _MOST_MISSING
    at = rows["fallback"].is_null().arg_true().filter(incomplete)
    fallback = rows["fallback"].clone().scatter(at, Status.MISSING_PARAMETERS.value)
    return rows.with_columns(fallback), windows[~incomplete]


def _one_series_per_issue(rows: pl.DataFrame) -> pl.DataFrame:
    """Near-real-time records where they give a window, else the series that has more to say."""
    best = (
        rows.group_by("issue_time", "series")
        .agg(windows=pl.col("fallback").is_null().any(), data_end=pl.col("data_end").max())
        .with_columns(live=pl.col("series") == "nrt")
        .sort("windows", ~IS_STALE, pl.col("live") & ~IS_STALE, "data_end", "live")
        .unique("issue_time", keep="last")
    )
    return rows.join(best, on=["issue_time", "series"], how="semi")


def _add_disk_fallback(issues: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Add whether the patches describe the disk well enough to inform its forecast."""
    flux = (
        pl.col("flux").cast(pl.Float64).fill_null(SIZEABLE_FLUX) * pl.col("harpnum").is_not_null()
    )
    sizeable = flux * (flux >= SIZEABLE_FLUX)
    windowed = flux.filter(pl.col("fallback").is_null()).sum()
    on_the_disk = [Status.TOO_FEW_RECORDS.value, Status.MISSING_PARAMETERS.value]
    lacking = sizeable.filter(pl.col("fallback").is_in(on_the_disk)).sum()
    # Whole-Sun history, where it is known, stands in for the patches at the limb.
    covered = pl.col("has_history") | (
        (pl.col("fallback") == Status.LIMB.value) & pl.col("sun_history")
    )
    unforecast = sizeable.filter(pl.col("fallback").is_not_null() & ~covered).sum()
    rows = rows.with_columns(sun_history=issues["has_history"].gather(rows["issue"]))
    seen = rows.group_by("issue_time").agg(
        pl.col("data_end", "series").max(),
        # Just after an outage, or when a large patch has no forecast at all, the regions that
        # do have one add up to little. That is no quiet Sun.
        described=(~IS_STALE).any() & (windowed >= lacking) & (windowed >= 3 * unforecast),
        has_window=windowed > 0,
        has_sizeable=sizeable.filter(pl.col("fallback").is_null()).sum() > 0,
        doubtful=(pl.col("doubtful") & (sizeable > 0) & ~BEYOND_LIMB).any(),
    )
    fallback = (
        pl.when(pl.col("spotless") & ~(pl.col("described") & pl.col("has_window")).fill_null(False))
        .then(pl.lit(Status.NO_REGIONS.value))
        .when(pl.col("described"))
        .then(None)
        .when(pl.col("data_end").is_null())
        .then(pl.lit(Status.NO_SHARP_DATA.value))
        .when(IS_STALE)
        .then(pl.lit(Status.STALE.value))
        .otherwise(pl.lit(Status.TOO_FEW_RECORDS.value))
    )
    issues = issues.join(seen, on="issue_time", how="left", maintain_order="left")
    elsewhere = pl.col("flares_elsewhere") & pl.col("has_history") & ~pl.col("has_sizeable")
    issues = issues.with_columns(elsewhere.fill_null(False), fallback=fallback)
    return issues.drop("spotless", "described", "has_window", "has_sizeable")
