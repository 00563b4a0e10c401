"""Working out a forecast's explanation from its inputs."""

from datetime import timedelta

import numpy as np
import polars as pl
import torch

from flarepipe import times
from flarepipe.dataset.events import CLASS_FLUX, Spans, pair_flares
from flarepipe.flares.catalogue import Catalogue
from flarepipe.forecast.explanation import (
    FLARE_DAYS,
    MIN_CORRELATION,
    Change,
    Explanation,
    Flares,
    RegionExplanation,
    Window,
)
from flarepipe.frames import epoch_seconds
from flarepipe.inputs.delays import GAP
from flarepipe.inputs.gather import Inputs
from flarepipe.model.predictor import Predictor
from flarepipe.network.gcn_lstm import functional_network
from flarepipe.parameters import KEY_PARAMETERS


def explain(
    predictor: Predictor, inputs: Inputs, catalogue: Catalogue, change: Change | None
) -> Explanation:
    """For the inputs of one issue time."""
    without = predictor.disk.predict(inputs, predictor.predict_regions(inputs), without=("swpc_",))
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
    covered = Spans.covered(catalogue.coverage, CLASS_FLUX["C"])
    pairs = pair_flares(region, catalogue.flares, region["series"][0] or "definitive", after, until)
    seen = (pairs.flux >= CLASS_FLUX["C"]) & covered.contain(pairs.peak, pairs.peak)
    peaks = catalogue.flares[pairs.flare[seen]].select("peak", "flux", "flux_reported").sort("peak")
    opens = np.append(after, covered.end).clip(after, until)
    closes = np.append(covered.start, until).clip(after, until)
    gaps = [
        (times.from_seconds(a), times.from_seconds(b))
        for a, b in zip(opens, closes, strict=True)
        if a < b
    ]
    return Flares(start=start, end=cutoff, peaks=peaks.rows(), gaps=gaps)
