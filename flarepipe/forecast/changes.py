"""Why the full disk's forecast has moved since an earlier issue.

The earlier inputs are turned into the present ones, one kind at a time. Each step's effect is a
part of the change, so the parts add up to it. Their sizes depend a little on this order.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from flarepipe.flares.catalogue import Catalogue
from flarepipe.forecast.explanation import Cause, Change, Explanation
from flarepipe.forecast.schema import PROBABILITIES
from flarepipe.inputs.delays import GAP
from flarepipe.inputs.features import region_features, sun_features
from flarepipe.inputs.gather import Inputs
from flarepipe.inputs.status import Status
from flarepipe.model.card import Card
from flarepipe.model.family import Probabilities
from flarepipe.model.predictor import Predictor
from flarepipe.periods import headline, headline_rows
from flarepipe.store import Store

_BULLETINS = pl.selectors.starts_with("radio_", "swpc_")
Step = tuple[Cause, Inputs, Probabilities]


def change_since(
    store: Store,
    earlier: pl.DataFrame,
    explained: Explanation | None,
    card: Card,
    predictor: Predictor,
    now: Inputs,
    catalogue: Catalogue,
) -> Change | None:
    """From an earlier forecast and its explanation. None where the two cannot be compared."""
    row = headline_rows(earlier).filter(scope="full_disk").row(0, named=True)
    period = headline(card.periods["full_disk"])
    if (row["horizon_hours"], row["flux_scale"]) != (period.end_hours, card.spec.flux_scale):
        return None
    (then,) = predictor.gather(store, [row["issue_time"]], catalogue)
    seen = explained.sun_features if explained else {}
    first_cause = Cause.MAGNETIC if row["model_id"] == card.id else Cause.MODEL
    before = last = found = np.array([row[name] for name in PROBABILITIES], float)
    parts = dict.fromkeys(Cause, np.zeros(3))
    for cause, inputs, regions in _steps(store, predictor, then, now, seen, catalogue, first_cause):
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
    store: Store,
    predictor: Predictor,
    then: Inputs,
    now: Inputs,
    seen: dict[str, float | None],
    catalogue: Catalogue,
    first_cause: Cause,
) -> Iterator[Step]:
    """``then`` holds what is known today of the earlier time, and ``seen`` what that issue had."""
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
    yield Cause.FLARES, aged, regions
    aged = replace(aged, sun_features=now.sun_features)
    yield Cause.SWPC, aged, regions

    present, values = predictor.predict_regions(now), regions.values.copy()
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
