"""A dataset's windows, with the flare history and targets of a forecast issued after the gap."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain

import numpy as np
import polars as pl

from flarepipe import times
from flarepipe.dataset.labels import outcome
from flarepipe.dataset.load import DatasetFiles
from flarepipe.dataset.sheet import DataSheet
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.dataset.splits import region_groups, split_by_time
from flarepipe.dataset.windows import BEYOND_LIMB
from flarepipe.errors import NotEnoughDataError
from flarepipe.flares.catalogue import Catalogue, load_catalogue
from flarepipe.frames import epoch_seconds
from flarepipe.inputs.cases import LabelledCases
from flarepipe.inputs.delays import GAP
from flarepipe.inputs.features import region_features
from flarepipe.inputs.shared_windows import SharedWindows
from flarepipe.network.levels import LEVELS
from flarepipe.periods import REGION_PERIODS, Period
from flarepipe.store import Store
from flarepipe.times import HOUR, SECOND

HELD_BACK = timedelta(days=120)
_WANTED_FLARING_REGIONS = 10
#: Of a larger dataset every second or third window is used. Neighbours share most of their records.
_MOST_WINDOWS = 600_000
_ROWS_AT_ONCE = 50_000
_WINDOWS_AT_ONCE = 4096
_KEYS = ["harpnum", "obs_end", "noaa_ars", "label_ars"]


@dataclass(frozen=True)
class Examples:
    sheet: DataSheet
    catalogue: Catalogue
    #: All that have a known target, and those before and after `held_back_from`.
    labelled: LabelledCases
    earlier: LabelledCases
    held_back: LabelledCases
    held_back_from: datetime
    start: datetime
    end: datetime


def region_periods(spec: DatasetSpec) -> list[Period]:
    """The usual periods, and one for each further horizon of a dataset."""
    return sorted({*REGION_PERIODS, *(Period(0, hours) for hours in spec.horizons_hours)})


def load_examples(store: Store, sheet: DataSheet, until: datetime) -> Examples:
    """The windows within 70° whose prediction periods had ended by ``until``."""
    spec, hours = sheet.spec, [period.end_hours for period in region_periods(sheet.spec)]
    reach = GAP + timedelta(hours=hours[-1])
    number = pl.col("obs_end").dt.epoch("s") // (spec.stride_hours * times.HOUR_SECONDS)
    evenly_spaced = number % (sheet.windows // _MOST_WINDOWS + 1) == 0
    wanted = (pl.col("obs_end") <= until - reach) & ~BEYOND_LIMB & evenly_spaced
    rows, windows = _read_windows(store, sheet, wanted)
    catalogue = load_catalogue(store, spec.flux_scale, end=until + SECOND)
    if not rows.height:
        raise NotEnoughDataError(f"The dataset has no windows from before {until:%Y-%m-%d}.")

    rows = rows.with_columns(issue_time=pl.col("obs_end") + GAP, series=pl.lit(spec.series))
    features, targets = [], []
    for part in rows.iter_slices(_ROWS_AT_ONCE):
        features.append(region_features(part, catalogue)[0])
        regions = part.select("harpnum", noaa_ars="label_ars")
        issued = epoch_seconds(part["issue_time"])
        targets.append(outcome(regions, catalogue, spec.series, issued, hours, LEVELS).exceeded)
    exceeded = np.concatenate(targets)
    known, flared = np.isfinite(exceeded).any(axis=(1, 2)), (exceeded == 1).any(axis=(1, 2))
    if not (exceeded[..., 0] == 1).any():
        raise NotEnoughDataError(
            f"None of the {rows.height:,} windows before {until:%Y-%m-%d} is followed by a known "
            "flare in a catalogue that reaches class C. On the modern scale, a list from before "
            "2020 reaches it only with its B flares. The dataset's datasheet.md says which "
            "months have no labels, and why."
        )

    labelled = rows.filter(known)
    start, last = labelled.select(pl.min("obs_end"), last=pl.max("obs_end")).row(0)
    boundary = _held_back_from(labelled, flared[known])
    earlier, later = split_by_time(rows, boundary, reach_hours=reach // HOUR)
    if not (earlier & flared).any() or not (later & known).any():
        raise NotEnoughDataError(
            f"The labelled windows from {start:%Y-%m-%d} to {last:%Y-%m-%d} are too few to train "
            "on flaring regions and hold later ones back. Fetch a longer period."
        )
    covered_until = catalogue.coverage.filter(pl.col("end") > last)["end"][0]
    cases = LabelledCases(rows, windows, pl.concat(features), exceeded)
    return Examples(
        sheet,
        catalogue,
        labelled=cases.take(np.flatnonzero(known)),
        earlier=cases.take(np.flatnonzero(known & earlier)),
        held_back=cases.take(np.flatnonzero(known & later)),
        held_back_from=boundary,
        start=start,
        end=min(last + reach, covered_until),
    )


def _read_windows(
    store: Store, sheet: DataSheet, where: pl.Expr
) -> tuple[pl.DataFrame, SharedWindows]:
    """A month at a time, so that the windows are never all in memory as the files hold them."""
    parameters, rows, counts = sheet.spec.parameters, [], []

    def parts_of(frame: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
        keys = frame.drop(parameters).with_row_index().filter(where).sort("harpnum", "obs_end")
        rows.append(keys.select(_KEYS))
        counts.append(frame.height)
        series = [frame[name].to_numpy() for name in parameters]
        for part in keys.iter_slices(_WINDOWS_AT_ONCE):
            yield part, np.stack([values[part["index"].to_numpy()] for values in series], 1)

    with store.lock(f"dataset-{sheet.name}"):
        if (files := DatasetFiles(store, sheet.name)).sheet != sheet:
            raise files.incomplete()
        parts = chain.from_iterable(map(parts_of, map(files.read, files.names)))
        windows = SharedWindows.of(parts, len(parameters), sheet.spec.steps)
        files.confirm(sum(counts))
    return pl.concat(rows, rechunk=True), windows


def _held_back_from(rows: pl.DataFrame, flared: np.ndarray) -> datetime:
    """The last four months, or a fifth of a short dataset; up to a third if flares are scarce."""
    ends = epoch_seconds(rows["obs_end"])
    boundary = max(ends.max() - HELD_BACK.total_seconds(), np.quantile(ends, 4 / 5))
    regions = pl.DataFrame({"group": region_groups(rows), "end": ends, "flared": flared})
    births = regions.group_by("group").agg(pl.min("end"), pl.any("flared")).filter("flared")["end"]
    with_enough_flares = births.top_k(_WANTED_FLARING_REGIONS).to_numpy().min()
    boundary = max(min(boundary, with_enough_flares), np.quantile(ends, 2 / 3))
    return times.floor_day(times.from_seconds(boundary))
