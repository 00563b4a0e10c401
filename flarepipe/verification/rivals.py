"""Other people's predictions: reading them from a table, and setting them beside our rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from flarepipe import tables
from flarepipe.errors import InputError
from flarepipe.flares.rows import region_number
from flarepipe.forecast.schema import PROBABILITIES, SCHEMA
from flarepipe.frames import conform
from flarepipe.store.kinds import NAME
from flarepipe.tables import FAULT, LINE
from flarepipe.tables.dates import as_text
from flarepipe.tables.numbers import ungrouped
from flarepipe.verification.sample import BASELINES, OURS, SWPC, WITHOUT_SWPC

MAX_ROWS = 20_000_000
MAX_FILE_BYTES = 2_000_000_000
_LAYOUT = tables.Layout(
    {
        "issue_time": ("issue_time", "issued"),
        "horizon_hours": ("horizon_hours", "horizon"),
        "scope": ("scope",),
        "harpnum": ("harpnum", "harp", "harp_number"),
        "noaa_ar": ("noaa_ar", "noaa_ars"),
        "series": ("series",),
        "valid_start": ("valid_start",),
        **{f"p_{c}": (f"p_{c}", f"prob_{c}", f"probability_{c}") for c in "cmx"},
    },
    (("issue_time",), ("horizon_hours",), ("scope", "harpnum", "noaa_ar"), PROBABILITIES),
)
_SCOPES = {"fulldisk": "full_disk", "disk": "full_disk", "region": "region"}
_KEY = ["issue_time", "horizon_hours", "scope", "harpnum", "noaa_ar"]
#: Where a prediction gives one of these, it counts only beside a row of ours that agrees.
_CHECKED = ["series", "valid_start"]
_COLUMNS = pl.Schema(
    {name: SCHEMA.get(name, pl.Int32()) for name in (*_KEY, *_CHECKED, *PROBABILITIES)}
)
_IDENTIFIED = (pl.col("scope") == "full_disk") | pl.coalesce("harpnum", "noaa_ar").is_not_null()


@dataclass(frozen=True)
class Rival:
    """A method whose columns, ``<name>_p_m`` and so on, stand beside ours."""

    name: str
    #: Its predictions, at our issue times and for our periods, for which we have no row.
    unmatched: pl.DataFrame
    #: How many of its predictions are for other issue times or periods than ours.
    elsewhere: int


def check_names(names: Sequence[str]) -> None:
    """Refuse a name that could not stand in a column's, or that would mean two things."""
    taken = {OURS, WITHOUT_SWPC, SWPC, *BASELINES}
    for name in names:
        if not re.fullmatch(NAME, name):
            raise InputError(f"{name!r} cannot name a method: use letters, digits and dashes.")
        # Scores are filed under <scope>_<name>, and region_fallback is a scope.
        if name in taken or re.match(r"fallback(_|$)", name):
            raise InputError(f"The name {name!r} is taken. Give each method a name of its own.")
        taken.add(name)


def read_predictions(path: Path) -> pl.DataFrame:
    """A user's table, for ``add_rival``. One faulty or repeated row refuses it all.

    An empty probability is no prediction. A region goes by its HARP, or else by its NOAA number.
    """
    with tables.naming(path):
        tables.check_file(path, MAX_FILE_BYTES)
        text = tables.read_table(path, _LAYOUT, MAX_ROWS)
        rows = _parsed(text)
        for name, wrong, expected in _checks(rows):
            if name in text and (bad := text.filter(wrong.fill_null(False))).height:
                value = str(bad[name][0] if bad[name][0] is not None else "")[:40]
                raise InputError(f"line {bad[LINE][0]}: {name} is {value!r}, not {expected}.")
        rows = keyed(rows).with_columns(text[LINE])
        repeated = rows.filter(_IDENTIFIED & pl.struct(_KEY).is_duplicated())
        if repeated.height:
            lines = repeated.join(repeated.head(1), on=_KEY, how="semi", nulls_equal=True)[LINE]
            raise InputError(
                f"lines {lines[0]} and {lines[1]} have the same issue time, horizon and region. "
                "Remove the duplicates."
            )
    return rows.drop(LINE)


def _parsed(text: pl.DataFrame) -> pl.DataFrame:
    """The values in the types of a forecast, with null for what cannot be read.

    ``<name>_given`` says whether a cell held anything.
    """
    if (broken := text.drop_nulls(FAULT)).height:
        raise InputError(f"line {broken[LINE][0]}: {broken[FAULT][0]}.")
    text = text.with_columns(pl.selectors.list().list.first())
    text = text.with_columns(pl.lit(None, pl.String).alias(n) for n in _COLUMNS if n not in text)
    cell = {name: pl.lit(as_text(text[name])) for name in _COLUMNS}
    rows = tables.TimeReader().read(text, ["issue_time", "valid_start"])
    rows = tables.NumberReader().read(rows, PROBABILITIES)
    harpnum = ungrouped(cell["harpnum"]).cast(pl.Int32, strict=False)
    scope = cell["scope"].str.to_lowercase().str.replace_all("[^a-z]", "")
    number = region_number(cell["noaa_ar"].str.strip_chars("[] "), pl.col("issue_time"))
    is_region = (harpnum > 0) | (number > 0)
    by_keys = pl.when(is_region).then(pl.lit("region")).otherwise(pl.lit("full_disk"))
    return rows.with_columns(
        *((~tables.is_blank(cell[name])).alias(f"{name}_given") for name in _COLUMNS),
        pl.col("issue_time", "valid_start").dt.round("1s"),  # a spreadsheet's times are floats
        pl.col(PROBABILITIES).fill_nan(None),
        horizon_hours=ungrouped(cell["horizon_hours"]).cast(pl.Int32, strict=False),
        scope=pl.when(scope.is_null())
        .then(by_keys)
        .otherwise(scope.replace_strict(_SCOPES, default=None)),
        harpnum=harpnum,
        noaa_ar=number,
        series=pl.when(~tables.is_blank(cell["series"])).then(cell["series"].str.to_lowercase()),
    )


def _checks(rows: pl.DataFrame) -> list[tuple[str, pl.Series, str]]:
    """For each column, the rows at fault and what they should hold."""

    def unreadable(name: str) -> pl.Series:
        return rows[name].is_null() & rows[f"{name}_given"]

    fraction = "a probability from 0 to 1"
    return [
        ("issue_time", rows["issue_time"].is_null(), "a time such as 2014-10-24 00:00"),
        ("horizon_hours", rows["horizon_hours"].fill_null(0) <= 0, "a whole number of hours"),
        ("scope", rows["scope"].is_null(), "region or full_disk"),
        ("harpnum", unreadable("harpnum"), "a number such as 377"),
        *((p, unreadable(p) | ~rows[p].is_between(0, 1), fraction) for p in PROBABILITIES),
    ]


def keyed(rows: pl.DataFrame) -> pl.DataFrame:
    """The keys and probabilities of predictions or of forecast rows, with null for unused keys."""
    if "noaa_ars" in rows:
        rows = rows.with_columns(noaa_ar=pl.col("noaa_ars").list.first())
    region, has_harp = pl.col("scope") == "region", (pl.col("harpnum") > 0).fill_null(False)
    return conform(rows, _COLUMNS).with_columns(
        pl.when(region & has_harp).then(pl.col("harpnum", "series")),
        pl.when(region & ~has_harp).then("noaa_ar"),
    )


def add_rival(
    forecasts: pl.DataFrame, name: str, predictions: pl.DataFrame
) -> tuple[pl.DataFrame, Rival]:
    """Our rows with ``<name>_p_c``, ``_m`` and ``_x``, which are null where it has none."""
    given = pl.any_horizontal(pl.col(PROBABILITIES).is_not_null())
    theirs = keyed(predictions).filter(given).with_row_index("theirs")
    ours = keyed(forecasts).drop(PROBABILITIES).with_row_index("ours")
    # A patch also goes by its NOAA number, if it has only one: then the flares are the same.
    numbered = (
        keyed(forecasts.with_columns(harpnum=None)).drop(PROBABILITIES).with_row_index("ours")
    )
    keys = pl.concat([ours, numbered.filter(forecasts["noaa_ars"].list.len() == 1)])
    pairs = theirs.filter(_IDENTIFIED).join(keys, on=_KEY, nulls_equal=True, suffix="_ours")
    pairs = pairs.filter((pl.col(c) == pl.col(f"{c}_ours")).fill_null(True) for c in _CHECKED)
    pairs = pairs.sort("harpnum").unique("ours", keep="last")
    if pairs.is_empty():
        raise InputError(
            f"No prediction of {name} has the issue time, horizon, scope and region of a row of "
            f"ours. {_describe('It has', theirs)} {_describe('We have', ours)} "
            "`flarepipe inputs` writes our keys."
        )
    beside = ours.join(pairs, on="ours", how="left", maintain_order="left")
    rest = theirs.join(pairs, on="theirs", how="anti")
    unmatched = rest.join(ours, on="issue_time", how="semi")
    unmatched = unmatched.join(ours, on=["scope", "horizon_hours"], how="semi")
    columns = beside.select(pl.col(PROBABILITIES).name.prefix(f"{name}_"))
    return forecasts.hstack(columns), Rival(name, unmatched, rest.height - unmatched.height)


def _describe(subject: str, rows: pl.DataFrame) -> str:
    if rows.is_empty():
        return f"{subject} no probabilities."
    first, last = rows.select(pl.min("issue_time"), last=pl.max("issue_time")).row(0)
    horizons = ", ".join(map(str, rows["horizon_hours"].unique().sort().head(8)))
    return f"{subject} issues from {first:%F %H:%M} to {last:%F %H:%M} UTC, for {horizons} hours."
