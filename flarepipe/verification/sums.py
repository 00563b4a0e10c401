"""Verified rows added up by fortnight, which is all that the track record's scores need.

The sums of each month's files are kept in one table, so a record of years reads none of their rows.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import cache

import polars as pl

from flarepipe import scores
from flarepipe.forecast.schema import DAILY
from flarepipe.store import Folder, MonthlyTable, Store
from flarepipe.verification.files import SCHEMA, folders
from flarepipe.verification.sample import OURS, SWPC, WITHOUT_SWPC, probability_column

METHODS = (OURS, WITHOUT_SWPC, SWPC, "climatology", "persistence")
#: Only for this class are the sums split by probability, since that takes several times the room.
RELIABILITY_CLASS = "M"

_FILE = "sums.parquet"
_KIND = (
    pl.when(DAILY, mode="live")
    .then(pl.lit("daily"))
    .when(mode="live")
    .then(pl.lit("updates"))
    .otherwise("mode")
)
_DAY_NUMBER = pl.col("issue_time").dt.epoch("d")


def add_up(rows: pl.DataFrame, methods: Sequence[str] = METHODS) -> pl.DataFrame:
    """A row for each record, scope, period, class and fortnight, split by what its rows have.

    ``error_<method>`` is the sum of squared errors. Where a method lacks a forecast it says what
    climatology says, and ``given_<method>`` counts the other rows. ``event_days`` and
    ``quiet_days`` have a bit for each day of the fortnight.
    """
    # A time that several models hindcast counts once.
    last_model = pl.max("model_id").over("issue_time", "mode", "flux_scale", "synthetic")
    chosen = rows.lazy()
    if rows["model_id"].n_unique() > 1:
        chosen = chosen.filter(pl.col("model_id") == last_model)
    chosen = chosen.with_columns(
        kind=_KIND,
        start_hours=(pl.col("valid_start") - pl.col("issue_time")).dt.total_hours(),
        fortnight=_DAY_NUMBER // scores.BLOCK_DAYS,
        day_bit=pl.lit(2, pl.Int32).pow(_DAY_NUMBER % scores.BLOCK_DAYS),
    )
    return pl.concat(_add_up_class(chosen, letter, methods) for letter in "cmx").collect()


def _add_up_class(rows: pl.LazyFrame, letter: str, methods: Sequence[str]) -> pl.LazyFrame:
    ours, observed = pl.col(f"p_{letter}"), pl.col(f"observed_{letter}")
    given = {method: pl.col(probability_column(method, letter)) for method in methods}
    errors = {
        f"error_{method}": (p.fill_null(pl.col(f"climatology_p_{letter}")) - observed) ** 2
        for method, p in given.items()
    }
    edges = scores.RELIABILITY_EDGES if letter.upper() == RELIABILITY_CLASS else ()
    added = {
        "events": observed,
        "probability": ours,
        **{name: error.fill_null(float("nan")) for name, error in errors.items()},
        **{f"given_{method}": p.is_not_null() for method, p in given.items()},
    }
    keys = {
        "scored": ours.is_not_null() & observed.is_not_null(),
        "with_swpc": pl.col(f"swpc_p_{letter}").is_not_null(),
        "bin": pl.sum_horizontal(pl.lit(0, pl.Int8), *((ours >= e).cast(pl.Int8) for e in edges)),
    }
    flared, bit = observed.cast(pl.Int32), pl.col("day_bit")
    days = {"event_days": flared * bit, "quiet_days": (1 - flared) * bit}
    return (
        rows.with_columns(**added, **keys, **days)
        .group_by(
            *("kind", "flux_scale", "synthetic", "scope", "start_hours", "horizon_hours"),
            *("fortnight", *keys),
            maintain_order=True,
        )
        .agg(
            pl.col(*added).sum(),
            pl.col(*days).bitwise_or(),
            rows=pl.len(),
            first_issue=pl.min("issue_time"),
            last_issue=pl.max("issue_time"),
        )
        .with_columns(flare_class=pl.lit(letter.upper()))
    )


def read_sums(store: Store, end: datetime | None = None) -> pl.DataFrame:
    """The sums of all verified rows, or of those whose period was over by ``end``."""
    sources = _sources(store)
    sums = _up_to_date(_read(store), sources)
    if end is None:
        return sums
    latest_issue = pl.lit(end) - pl.duration(hours="horizon_hours")
    sums = sums.filter(pl.col("first_issue") <= latest_issue)
    cut = sums.filter(pl.col("last_issue") > latest_issue)["source"].unique().sort().to_list()
    again = (_add_up_file(source, *sources[source], end) for source in cut)
    return pl.concat([sums.filter(~pl.col("source").is_in(cut)), *again])


def keep_sums(store: Store) -> None:
    """Store the sums of the files that have changed. Readers add up for themselves until then."""
    kept = _read(store)
    if (sums := _up_to_date(kept, _sources(store))) is not kept:
        store.state("verification").write_frame(_FILE, sums)


def _sources(store: Store) -> dict[str, tuple[Folder, str]]:
    """The folder and month of each file, under a name that changes when the file does."""
    return {
        f"{month} {index} {stamp}": (folder, month)
        for index, folder in enumerate(folders(store))
        for month, stamp in folder.months().items()
    }


def _read(store: Store) -> pl.DataFrame:
    kept = store.state("verification").read_frame(_FILE, disposable=True)
    return kept if kept is not None and kept.schema == _empty().schema else _empty()


@cache
def _empty() -> pl.DataFrame:
    return add_up(SCHEMA.to_frame()).with_columns(source=pl.lit(None, pl.String))


def _up_to_date(kept: pl.DataFrame, sources: dict[str, tuple[Folder, str]]) -> pl.DataFrame:
    """``kept`` itself, if no file has changed."""
    known = set(kept["source"].unique())
    new = [_add_up_file(source, *sources[source]) for source in sources if source not in known]
    if known <= sources.keys() and not any(map(len, new)):
        return kept
    return pl.concat([kept.filter(pl.col("source").is_in(list(sources))), *new])


def _add_up_file(
    source: str, folder: Folder, month: str, end: datetime | None = None
) -> pl.DataFrame:
    rows = MonthlyTable(folder, SCHEMA, "issue_time").read_month(month)
    rows = rows if end is None else rows.filter(pl.col("valid_end") <= end)
    return add_up(rows).with_columns(source=pl.lit(source))
