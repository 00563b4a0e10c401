"""Working out what a forecast saw of each region, and why the full disk has moved."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
import torch

from flarepipe import times
from flarepipe.dataset.events import Spans, pair_flares
from flarepipe.flares.catalogue import Catalogue
from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.forecast.archive import read_explanation
from flarepipe.forecast.explanation import (
    FLARE_DAYS,
    MIN_CORRELATION,
    Cause,
    Change,
    Explanation,
    Flares,
    RegionExplanation,
    Window,
)
from flarepipe.forecast.schema import PROBABILITIES
from flarepipe.frames import epoch_seconds
from flarepipe.inputs.delays import GAP
from flarepipe.inputs.features import region_features, sun_features
from flarepipe.inputs.gather import Inputs
from flarepipe.inputs.status import Status
from flarepipe.model.card import Card
from flarepipe.model.family import Probabilities
from flarepipe.model.predictor import Predictor
from flarepipe.network.gcn_lstm import functional_network
from flarepipe.parameters import KEY_PARAMETERS
from flarepipe.periods import headline, headline_disk
from flarepipe.store import Store

_BULLETINS = pl.selectors.starts_with("radio_", "swpc_")
Step = tuple[Cause, Inputs, Probabilities]


class Working(NamedTuple):
    """What the forecast of one issue time was worked out from, and its regions' probabilities."""

    store: Store
    card: Card
    predictor: Predictor
    catalogue: Catalogue
    inputs: Inputs
    regions: Probabilities


def explain(working: Working, change: Change | None) -> Explanation:
    _, _, predictor, catalogue, inputs, regions = working
    without = predictor.disk.predict(inputs, regions, without=("swpc_",))
    windows = iter(_windows(predictor, inputs) if inputs.cases else ())
    return Explanation(
        change=change,
        sun_features=inputs.sun_features.select(predictor.design.sun_features)
        .fill_nan(None)
        .row(0, named=True),
        without_swpc={
            period.end_hours: tuple(values)
            for period, values in zip(without.periods, without.values[0].tolist(), strict=True)
            if np.isfinite(values).all()
        },
        regions=[
            RegionExplanation(
                harpnum=row["harpnum"],
                noaa_ars=row["noaa_ars"],
                window=None if row["fallback"] else next(windows),
                flares=_flares(inputs.regions[index], catalogue) if row["has_history"] else None,
            )
            for index, row in enumerate(inputs.regions.iter_rows(named=True))
        ],
    )


def _windows(predictor: Predictor, inputs: Inputs) -> list[Window]:
    cases, parameters = inputs.cases, predictor.design.spec.parameters
    steps = max(predictor.design.spec.steps // 4, 2)
    scaled = predictor.design.scaling.apply(cases.windows[:, :, -steps:].copy())
    networks = functional_network(torch.from_numpy(scaled)).triu().numpy()
    windows = []
    for index, drivers in enumerate(predictor.explain(cases)):
        row, series = cases.rows.row(index, named=True), cases.windows[index]
        present = {n: v for n, v in zip(parameters, series, strict=True) if not np.isnan(v[-1])}
        edges = [
            (parameters[a], parameters[b], round(float(networks[index, a, b]), 2))
            for a, b in np.argwhere(networks[index] >= MIN_CORRELATION)
            if parameters[a] in present and parameters[b] in present
        ]
        values = {
            name: [float(f"{value:.5g}") for value in present[name]]
            for name in KEY_PARAMETERS
            if name in present
        }
        windows.append(
            Window(
                end=row["obs_end"],
                values=values,
                drivers=drivers,
                nodes=list(present),
                edges=edges,
                network_steps=steps,
            )
        )
    return windows


def _flares(region: pl.DataFrame, catalogue: Catalogue) -> Flares:
    cutoff = region["issue_time"][0] - GAP
    start = cutoff - timedelta(days=FLARE_DAYS)
    after, until = (epoch_seconds(pl.Series([time])) for time in (start, cutoff))
    covered = Spans.covered(catalogue.coverage, LETTER_FLUX["C"])
    pairs = pair_flares(region, catalogue.flares, region["series"][0] or "definitive", after, until)
    seen = pairs.flux >= LETTER_FLUX["C"]
    peaks = catalogue.flares[pairs.flare[seen]].select("peak", "flux", "flux_reported").sort("peak")
    opens = np.append(after, covered.end).clip(after, until)
    closes = np.append(covered.start, until).clip(after, until)
    gaps = [
        (times.from_seconds(a), times.from_seconds(b))
        for a, b in zip(opens, closes, strict=True)
        if a < b
    ]
    return Flares(start=start, end=cutoff, peaks=peaks.rows(), gaps=gaps)


def change_since(earlier: pl.DataFrame, working: Working) -> Change | None:
    """From an earlier forecast to the present one. None where the two cannot be compared.

    The earlier inputs are turned into the present ones, one kind at a time. Each step's effect is a
    part of the change, so the parts add up to it. Their sizes depend a little on this order.
    """
    store, card, predictor, catalogue, *_ = working
    row, period = headline_disk(earlier), headline(card.periods["full_disk"])
    if (row["horizon_hours"], row["flux_scale"]) != (period.end_hours, card.spec.flux_scale):
        return None
    (then,) = predictor.gather(store, [row["issue_time"]], catalogue)
    seen = explained.sun_features if (explained := read_explanation(store, earlier)) else {}
    first_cause = Cause.MAGNETIC if row["model_id"] == card.id else Cause.MODEL
    before = last = found = np.array([row[name] for name in PROBABILITIES], float)
    parts = dict.fromkeys(Cause, np.zeros(3))
    for cause, inputs, regions in _steps(working, then, seen, first_cause):
        disk = predictor.disk.predict(inputs, regions)
        found = np.array([disk.of(period, letter)[0] for letter in "cmx"], float)
        if np.isfinite(found).all():
            parts[cause], last = parts[cause] + found - last, found
    if not np.isfinite([before, found]).all():
        return None
    return Change(
        since=row["issue_time"],
        before=dict(zip("cmx", before, strict=True)),
        parts={
            letter: {cause: part[index] for cause, part in parts.items() if part[index]}
            for index, letter in enumerate("cmx")
        },
    )


def _steps(
    working: Working, then: Inputs, seen: dict[str, float | None], first_cause: Cause
) -> Iterator[Step]:
    """``then`` holds what is known today of the earlier time, and ``seen`` what that issue had."""
    store, _, predictor, catalogue, now, present = working
    design, earlier, time = predictor.design, then.issues["issue_time"][0], now.issues["issue_time"]
    as_seen = then.sun_features.with_columns(
        pl.lit(np.nan if value is None else value, pl.Float32).alias(name)
        for name, value in seen.items()
    )
    regions, old_bulletins = predictor.predict_regions(then), as_seen.select(_BULLETINS)
    # With the same model, only records that came late can make a difference here.
    yield first_cause, replace(then, sun_features=as_seen), regions
    revised = then.sun_features.with_columns(old_bulletins)
    yield Cause.FLARES, replace(then, sun_features=revised), regions

    def known_at(issue_time: datetime) -> tuple[Inputs, Probabilities]:
        """The earlier regions and bulletins, with the flares known at a time, aged until now."""
        sun_flares, own_flares = (
            replace(catalogue, flares=catalogue.flares.filter(pl.col("peak") <= issue_time - delay))
            for delay in (timedelta(minutes=design.delays.flare_minutes), GAP)
        )
        sun = sun_features(store, time, sun_flares, design.spec.flux_scale, design.delays)[0]
        own = region_features(then.regions.with_columns(issue_time=time[0]), own_flares)[0]
        inputs = replace(
            then,
            sun_features=sun.with_columns(old_bulletins),
            region_features=then.region_features.with_columns(own),
        )
        return inputs, predictor.predict_regions(inputs)

    yield Cause.TIME, *known_at(earlier)
    aged, regions = known_at(time[0])
    aged = replace(aged, issues=then.issues.with_columns(now.issues["flares_elsewhere"]))
    yield Cause.FLARES, aged, regions
    aged = replace(aged, sun_features=now.sun_features)
    yield Cause.SWPC, aged, regions

    values = regions.values.copy()
    places = {key: index for index, key in enumerate(_keys(now))}
    for index, key in enumerate(_keys(then)):
        if key in places:
            values[index] = present.values[places[key]]
    changed, moved = Cause.MAGNETIC, Cause.REGIONS
    if then.regions_describe_disk != now.regions_describe_disk:  # no news of the Sun
        changed = moved = Cause.DATA
    yield changed, replace(aged, issues=now.issues), replace(regions, values=values)
    yield moved, now, present


def _keys(inputs: Inputs) -> list[tuple]:
    """What stays the same for a region unless it rises, sets or crosses 70°."""
    at_limb = pl.col("fallback").eq_missing(Status.LIMB.value) | (pl.col("limb_days") > 0)
    number = pl.when(pl.col("harpnum").is_null()).then(pl.col("noaa_ars").list.first())
    return inputs.regions.hstack(inputs.region_features).select("harpnum", number, at_limb).rows()
