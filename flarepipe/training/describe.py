"""The measured parts of a model card."""

import numpy as np
import polars as pl

from flarepipe import scores, times
from flarepipe.dataset.sheet import CREDIT, SYNTHETIC_NOTICE
from flarepipe.dataset.windows import BEYOND_LIMB, good_records, record_columns
from flarepipe.inputs.examples import Examples
from flarepipe.model.card import HeldBackScore, Thresholds
from flarepipe.model.predictor import Predictor
from flarepipe.sharp.records import read_records, stored_months
from flarepipe.store import Store

_LARGE_REGION_FLUX = 1e22
_CYCLE_25_START = times.as_utc("2019-12-01")


def held_back_scores(examples: Examples, trial: Predictor) -> list[HeldBackScore]:
    cases, found = examples.held_back, []
    forecasts = [family.predict(cases) for family in (trial.family, trial.baseline.plain)]
    for index, period in enumerate(trial.family.periods):
        for column, flare_class in enumerate("CMX"):
            known = np.isfinite(observed := cases.targets[:, index, column])
            whole = scores.Bootstrap(np.zeros(known.sum()))
            model, logistic = (
                scores.estimate(scores.brier_skill(p[known, index, column], observed[known], whole))
                for p in forecasts
            )
            found.append(
                HeldBackScore(
                    horizon_hours=period.end_hours,
                    flare_class=flare_class,
                    events=observed[known].sum(),
                    model=model.value,
                    logistic=logistic.value,
                )
            )
    return found


def ranges(examples: Examples) -> dict[str, tuple[float, float]]:
    low, high = np.quantile(examples.labelled.last_values(), [0.001, 0.999], axis=0)
    return dict(zip(examples.sheet.spec.parameters, zip(low, high, strict=True), strict=True))


def live_ratios(store: Store, examples: Examples) -> dict[str, float]:
    """How the newest live records of large regions compare with training's, at equal flux."""
    spec, months = examples.sheet.spec, list(stored_months(store, "nrt"))[-3:]
    if not months or spec.series == "nrt" or "USFLUX" not in spec.parameters:
        return {}
    span = times.month_bounds(months[0])[0], times.month_bounds(months[-1])[1]
    live = read_records(store, "nrt", *span, columns=record_columns(spec))
    live = good_records(live, spec.parameters).filter(~BEYOND_LIMB).select(spec.parameters)
    trained = pl.DataFrame(examples.labelled.last_values(), spec.parameters, orient="row")
    live, trained = (
        frame.filter(pl.col("USFLUX") >= _LARGE_REGION_FLUX).select(
            pl.all().abs(), band=(pl.col("USFLUX").log10() * 20).floor()
        )
        for frame in (live, trained)
    )
    paired = live.join(trained.group_by("band").median(), on="band", suffix="_trained")
    ratios = paired.select((pl.col(n) / pl.col(f"{n}_trained")).median() for n in spec.parameters)
    return {
        name: round(ratio, 2)
        for name, ratio in ratios.row(0, named=True).items()
        if name != "USFLUX" and ratio is not None and np.isfinite(ratio)
    }


def thresholds(forecasts: np.ndarray, targets: np.ndarray) -> Thresholds:
    """From rows × periods × classes of forecasts of the training period, and what followed."""
    hss: np.ndarray = np.empty(targets.shape[1:])
    for target in np.ndindex(hss.shape):
        known = np.isfinite(forecasts[:, *target])
        hss[target] = scores.best_heidke_threshold(
            forecasts[known, *target], targets[known, *target]
        )
    base_rate = (np.nansum(targets, axis=0) + 0.5) / (np.isfinite(targets).sum(axis=0) + 1)
    return Thresholds(base_rate=base_rate.tolist(), hss=hss.tolist())


def notes(examples: Examples) -> list[str]:
    if examples.sheet.synthetic:
        return [SYNTHETIC_NOTICE]
    if examples.end < _CYCLE_25_START:
        return ["Its region part has seen no magnetic records of solar cycle 25.", CREDIT]
    return [CREDIT]
