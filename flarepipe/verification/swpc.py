"""SWPC's issued full-disk forecasts, from a table that the user supplies."""

from pathlib import Path

import polars as pl

from flarepipe import tables
from flarepipe.errors import InputError
from flarepipe.flares.classes import SCALE_CHANGE
from flarepipe.forecast.schema import PROBABILITIES
from flarepipe.settings import FluxScale

_MAX_BYTES = 20_000_000
_LAYOUT = tables.Layout(
    {
        "date": ("date", "day", "valid_date", "valid_start"),
        **{f"p_{c}": (f"p_{c}", f"class_{c}", f"{c}_class", f"{c}_class_1_day", c) for c in "cmx"},
    },
    (("date",), ("p_m",)),
)


def read_swpc_forecasts(path: Path) -> pl.DataFrame:
    """A row per UTC day that was forecast, with probabilities as fractions or in percent."""
    with tables.naming(path):
        tables.check_file(path, _MAX_BYTES)
        table = tables.read_table(path, _LAYOUT)
        given = [name for name in PROBABILITIES if name in table.columns]
        table = tables.NumberReader().read(tables.TimeReader().read(table, ["date"]), given)
        percent = table.select(pl.max_horizontal(pl.col(given).max()) > 1).item()
        table = table.with_columns(pl.col(given) / (100 if percent else 1))
        in_range = pl.all_horizontal(pl.col(given).is_between(0, 1).fill_null(True))
        on_the_day = pl.col("date") == pl.col("date").dt.truncate("1d")
        sound = pl.col(tables.FAULT).is_null() & in_range & on_the_day & pl.col("p_m").is_not_null()
        if (bad := table.filter(~sound.fill_null(False))).height:
            raise InputError(f"line {bad[tables.LINE][0]} is not a day with its probabilities.")
        table = table.unique(["date", *given], maintain_order=True)
        if (twice := table.filter(pl.col("date").is_duplicated())).height:
            raise InputError(f"{twice['date'][0]:%Y-%m-%d} has two different forecasts.")
    absent = pl.lit(None, pl.Float64)
    columns = {f"swpc_{name}": name if name in given else absent for name in PROBABILITIES}
    return table.select(issue_time="date", **columns)


def add_swpc(forecasts: pl.DataFrame, swpc: pl.DataFrame, scale: FluxScale) -> pl.DataFrame:
    """Add ``swpc_p_*`` to the rows that cover the same period: the full disk, 00:00 to 24:00."""
    swpc = swpc.with_columns(scope=pl.lit("full_disk"), horizon_hours=pl.lit(24, pl.Int32))
    shared = swpc.join(forecasts, on="issue_time", how="semi")
    if scale == "modern" and (shared["issue_time"] < SCALE_CHANGE).any():
        raise InputError(
            "Before GOES-16, SWPC forecast classes on the old flux scale, so scoring it on the "
            "modern one would be unfair to it. Train and test "
            "with FLAREPIPE_FLUX_SCALE=as-reported."
        )
    keys = ["issue_time", "scope", "horizon_hours"]
    return forecasts.join(swpc, on=keys, how="left", maintain_order="left")
