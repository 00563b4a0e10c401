"""What a forecast saw of its regions, and what moved it.

Inputs are not stored, so they are gathered again. Records arrive late and flares are revised, so
they count as the forecast's own only where they reproduce its probabilities.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl
import torch

from flarepipe import times
from flarepipe.dataset.events import CLASS_FLUX, Spans, pair_flares
from flarepipe.flares.catalogue import Catalogue
from flarepipe.forecast.inputs import catalogue_for, gather
from flarepipe.forecast.schema import GAP, PROBABILITIES
from flarepipe.frames import epoch_seconds
from flarepipe.model.card import Card
from flarepipe.model.predictor import Predictor
from flarepipe.network.gcn_lstm import cut_sub_windows, functional_network
from flarepipe.network.loop import one_thread
from flarepipe.site.wording import FAMILIES
from flarepipe.store import Store

FLARE_DAYS = 5
HISTORY = "Flare history"


@dataclass(frozen=True)
class Window:
    end: datetime
    #: Each parameter's values in JSOC's units; all NaN where the records lack it.
    values: dict[str, np.ndarray]
    #: By what factor each group of inputs, in turn, multiplies the odds of an M flare or stronger.
    drivers: dict[str, float]
    #: Parameters × parameters, over the newest sub-window; None for a model without graphs.
    network: np.ndarray | None
    network_steps: int


@dataclass(frozen=True)
class Flares:
    """A region's flares of class C and up in the days before the cutoff."""

    start: datetime
    end: datetime
    peaks: list[tuple[datetime, float]]
    #: The stretches that the catalogue does not cover.
    gaps: list[tuple[datetime, datetime]]


@dataclass(frozen=True)
class Evidence:
    window: Window | None
    #: None where the forecast had no flare history for the region.
    flares: Flares | None


def find_evidence(store: Store, card: Card, issued: list[dict[str, Any]]) -> list[Evidence | None]:
    """For region rows of one forecast's longest horizon; None where the inputs have changed."""
    time = issued[0]["issue_time"]
    catalogue = catalogue_for(store, card.spec, time, time)
    inputs = gather(store, card.spec, [time], catalogue)
    predictor = Predictor.load(store, card)
    again = predictor.predict(inputs).regions[:, -1]
    identity = ("series", "harpnum", "noaa_ars", "data_end")
    regions = inputs.regions.select(identity).to_dicts()

    def evidence(row: dict[str, Any]) -> Evidence | None:
        if (key := {name: row[name] for name in identity}) not in regions:
            return None
        index = regions.index(key)
        stated = np.array([row[name] for name in PROBABILITIES], float)
        if not np.allclose(again[index], stated, rtol=1e-4, atol=0, equal_nan=True):
            return None
        region, history = inputs.regions.slice(index, 1), inputs.region_history[index]
        window = None
        if inputs.has_window[index]:
            values = inputs.windows[inputs.has_window[:index].sum()]
            window = _describe_window(predictor, region, values, history)
        known = not np.isnan(history).any()
        return Evidence(window, _recent_flares(region, catalogue, time - GAP) if known else None)

    return [evidence(row) for row in issued]


def _describe_window(
    predictor: Predictor, region: pl.DataFrame, values: np.ndarray, history: np.ndarray
) -> Window:
    scaled = torch.from_numpy(predictor.scaling.apply(values[None].copy()))
    drivers = _drivers(predictor, values, history, newly_numbered=region["newly_numbered"][0])
    encoder = predictor.network.config.encoder
    newest = cut_sub_windows(scaled, encoder).series[-1]
    network = functional_network(newest, signed=encoder.signed_edges).numpy()
    return Window(
        end=region["obs_end"][0],
        values=dict(zip(predictor.spec.parameters, values, strict=True)),
        drivers=drivers,
        network=network if encoder.graph_embedding else None,
        network_steps=newest.shape[1],
    )


@torch.no_grad()
@one_thread()
def _drivers(
    predictor: Predictor, values: np.ndarray, history: np.ndarray, *, newly_numbered: bool
) -> dict[str, float]:
    """Start from an average region, and reveal one family of parameters at a time, then history.

    The parameters are nearly collinear, so setting one family to its mean makes a region that
    cannot exist, with huge effects that cancel. Here what is hidden is estimated from what is
    shown, as a missing parameter is, and the factors multiply to the forecast's own odds.
    """
    shown = np.zeros(len(values), bool)
    names, stages = [], []
    for family, members in FAMILIES.items():
        if (added := np.isin(predictor.spec.parameters, members) & ~np.isnan(values[:, -1])).any():
            shown |= added
            names.append(family)
            stages.append(np.where(shown[:, None], values, np.float32("nan")))
    scaled = predictor.scaling.apply(np.stack([*stages, values]))
    windows = torch.from_numpy(np.concatenate([np.zeros_like(scaled[:1]), scaled]))
    histories = torch.full((len(windows), len(history)), torch.nan)
    histories[-1] = torch.tensor(history)
    log_odds = predictor.network(windows, histories)[:, -1, 1].double().logit(1e-9)
    factors = dict(zip([*names, HISTORY], log_odds.diff().exp().tolist(), strict=True))
    if np.isnan(history).any():
        del factors[HISTORY]
    elif newly_numbered:  # its history may lack flares, so it only ever raises the forecast
        factors[HISTORY] = max(factors[HISTORY], 1)
    return factors


def _recent_flares(region: pl.DataFrame, catalogue: Catalogue, cutoff: datetime) -> Flares:
    start = cutoff - timedelta(days=FLARE_DAYS)
    after, until = (epoch_seconds(pl.Series([time])) for time in (start, cutoff))
    covered = Spans.covered(catalogue.coverage, CLASS_FLUX["C"])
    pairs = pair_flares(region, catalogue.flares, region["series"][0] or "definitive", after, until)
    seen = (pairs.flux >= CLASS_FLUX["C"]) & covered.contain(pairs.peak, pairs.peak)
    peaks = zip(map(times.from_seconds, pairs.peak[seen]), pairs.flux[seen].tolist(), strict=True)
    opens = np.append(after, covered.end).clip(after, until)
    closes = np.append(covered.start, until).clip(after, until)
    gaps = [
        (times.from_seconds(a), times.from_seconds(b))
        for a, b in zip(opens, closes, strict=True)
        if a < b
    ]
    return Flares(start, cutoff, sorted(peaks), gaps)
