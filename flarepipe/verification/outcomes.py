"""The columns that verification adds to forecasts: what happened, and what the baselines said."""

from collections import defaultdict
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from flarepipe import times
from flarepipe.dataset.labels import NUMBERING_DELAY, outcome
from flarepipe.flares import coverage
from flarepipe.flares.catalogue import Catalogue, load_catalogue
from flarepipe.forecast.archive import read_explanation
from flarepipe.forecast.schema import PROBABILITIES
from flarepipe.frames import conform, epoch_seconds
from flarepipe.inputs.delays import GAP
from flarepipe.inputs.past import in_hindsight
from flarepipe.model import registry
from flarepipe.model.card import Card
from flarepipe.parameters import Series
from flarepipe.sharp.records import read_records
from flarepipe.store import Store
from flarepipe.store.state import digest
from flarepipe.times import DAY
from flarepipe.verification.files import SCHEMA

OBSERVED = ["observed_c", "observed_m", "observed_x"]
PERSISTENCE = [f"persistence_{name}" for name in PROBABILITIES]

#: By flux scale and day, a digest of all that decides outcomes.
Days = dict[str, dict[str, str]]

_WITHOUT_SWPC = {f"without_swpc_{name}": name for name in PROBABILITIES}


def add_outcomes(store: Store, forecasts: pl.DataFrame, catalogue: Catalogue) -> pl.DataFrame:
    """Add ``observed_*``, 1 or 0 and null where the catalogue cannot tell, and ``persistence_*``.

    Persistence forecasts what the period of the same length that ended at the cutoff brought.
    """
    found = np.full((forecasts.height, 6), np.nan)
    length = (pl.col("valid_end") - pl.col("valid_start")).dt.total_hours()
    groups = forecasts.with_row_index().group_by("scope", "series", hours=length)
    for (scope, named, hours), rows in groups:
        series: Series = named or "definitive"
        then = later = rows if scope == "region" else None
        if scope == "region":
            later = in_hindsight(store, rows, series)
        start = epoch_seconds(rows["valid_start"])
        before = epoch_seconds(rows["issue_time"] - GAP - timedelta(hours=hours))
        found[rows["index"].to_numpy()] = np.hstack(
            [
                outcome(later, catalogue, series, start, [hours]).exceeded[:, 0],
                outcome(then, catalogue, series, before, [hours]).exceeded[:, 0],
            ]
        )
    return forecasts.hstack(
        pl.DataFrame(found, OBSERVED + PERSISTENCE, orient="row").fill_nan(None)
    )


def with_thresholds(forecasts: pl.DataFrame, card: Card) -> pl.DataFrame:
    """Add what was fixed in training: ``climatology_p_*``, and ``hss_threshold_*``."""
    columns = [f"climatology_{name}" for name in PROBABILITIES]
    columns += [f"hss_threshold_{letter}" for letter in "cmx"]
    fixed = pl.DataFrame(
        [
            (scope, period.end_hours, *thresholds.base_rate[index], *thresholds.hss[index])
            for scope, thresholds in card.thresholds.items()
            for index, period in enumerate(card.periods[scope])
        ],
        [("scope", pl.String), ("horizon_hours", pl.Int32), *((c, pl.Float64) for c in columns)],
        orient="row",
    )
    return forecasts.join(fixed, on=["scope", "horizon_hours"], how="left", maintain_order="left")


def add_baselines(store: Store, forecasts: pl.DataFrame) -> pl.DataFrame:
    """The rows in ``SCHEMA``, with what was fixed at their issue: climatology and without_swpc."""
    parts = [SCHEMA.to_frame()]
    for (scale, model_id), rows in forecasts.group_by("flux_scale", "model_id"):
        card = registry.stored_card(store, model_id)
        # Forecasts for regions do not use SWPC's, and those of format-1 models never did.
        unaided = pl.lit(True) if card and card.format == 1 else pl.col("scope") == "region"
        rows = _add_without_swpc(store, rows).with_columns(
            pl.when(unaided).then(ours).otherwise(name).alias(name)
            for name, ours in _WITHOUT_SWPC.items()
        )
        # If the model's folder was deleted, the bundled model's event rates stand in.
        card = card or registry.bundled_card()
        rows = with_thresholds(rows, card) if card.spec.flux_scale == scale else rows
        parts.append(conform(rows, SCHEMA))
    return pl.concat(parts)


def _add_without_swpc(store: Store, rows: pl.DataFrame) -> pl.DataFrame:
    """From each issue's explanation, for the full disk. Null if that is lost."""
    keys = ["issue_time", "mode", "scope", "horizon_hours"]
    found = []
    for issue in rows.unique(["issue_time", "mode"]).iter_slices(1):
        if explanation := read_explanation(store, issue):
            key = issue["issue_time"][0], issue["mode"][0], "full_disk"
            found += [(*key, hours, *p) for hours, p in explanation.without_swpc.items()]
    schema = {name: SCHEMA[name] for name in (*keys, *_WITHOUT_SWPC)}
    table = pl.DataFrame(found, schema, orient="row")
    return rows.join(table, on=keys, how="left", maintain_order="left")


def update_outcomes(
    store: Store, month: str, stored: pl.DataFrame, fresh: pl.DataFrame, before: Days
) -> tuple[pl.DataFrame, pl.DataFrame, Days]:
    """Score a month's ``fresh`` rows, and those of its ``stored`` ones whose data have changed.

    ``before`` is what this returned last time. Returns all rows, the newly scored ones alone,
    and the digests of the days as they are now.
    """
    start, end = times.month_bounds(month)
    rows = pl.concat([stored.with_columns(fresh=False), fresh.with_columns(fresh=True)])
    kept, scored, days = [SCHEMA.to_frame()], [SCHEMA.to_frame()], {}
    for (scale,), part in rows.group_by("flux_scale"):
        reach = max(timedelta(hours=part.select(pl.max("horizon_hours")).item()), NUMBERING_DELAY)
        period = start - GAP - reach, end + reach
        catalogue = load_catalogue(store, scale, *period)
        new = days[scale] = _digest_days(store, catalogue, *period)
        changed = {day for day, _ in new.items() ^ before.get(scale, {}).items()}
        since = times.as_utc(min(changed)) - reach if changed else end
        due = pl.col("fresh") | (pl.col("issue_time") >= since)
        kept.append(part.filter(~due).drop("fresh"))
        if (asked := part.filter(due).drop(*OBSERVED, *PERSISTENCE)).height:
            scored.append(conform(add_outcomes(store, asked, catalogue), SCHEMA))
    return pl.concat([*kept, *scored]), pl.concat(scored), days


def _digest_days(
    store: Store, catalogue: Catalogue, start: datetime, end: datetime
) -> dict[str, str]:
    """For each day: its flares, its coverage, its month's trust and its live patches' numbers."""
    facts = defaultdict(list)
    records = read_records(store, "nrt", start, end, columns=["noaa_ars"])
    records = records.with_columns(pl.col("noaa_ars").list.sum())
    for table, time in (catalogue.flares, "peak"), (records, "time"):
        # Another version of polars may hash otherwise, which only costs the work once more.
        hashes = table.select(day=pl.col(time).dt.date(), hash=table.hash_rows())
        for day, combined in hashes.group_by("day").agg(pl.col("hash").bitwise_xor()).rows():
            facts[day].append(combined)
    spans, trusted = catalogue.coverage.rows(), dict(catalogue.months["month", "trusted"].rows())
    return {
        f"{day:%F}": digest(
            facts[day.date()],
            str(coverage.clip(spans, day, day + DAY)),
            trusted.get(day.replace(day=1)),
        )[:12]
        for day in times.each_day(start, end)
    }
