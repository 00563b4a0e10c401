"""Loading SWPC's forecasts from files. Nothing is stored unless every file can be read."""

import json
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import polars as pl

from flarepipe import tables, times
from flarepipe.errors import InputError
from flarepipe.store import Store
from flarepipe.swpc import bulletins, products, screen
from flarepipe.tables import Tally
from flarepipe.tables.archives import tar_texts, whole_text

MAX_FILE_BYTES = 100_000_000
_LAYOUT = tables.Layout(
    {
        "date": ("date", "day", "valid_date", "valid_start"),
        **{f"p_{c}": (f"p_{c}", f"class_{c}", f"{c}_class", c) for c in "cmx"},
        **{name: (name,) for name in products.PROBABILITY_FIELDS.values()},
    },
    (("date",), ("p_m", "m_class_1_day")),
)


@dataclass(frozen=True)
class SwpcImport:
    files: list[Tally]
    #: How many bulletins are new in the store, or changed.
    stored: int
    #: The issue times of those that hold a value which the screen rejects.
    doubtful: list[datetime]


def import_swpc(store: Store, paths: Sequence[Path]) -> SwpcImport:
    """Store the bulletins in the files. Their values replace those stored for the same days."""
    tallies, rows = _read_files(paths)
    if (future := rows.filter(pl.col("issued") > times.now() + bulletins.ISSUE_TIME)).height:
        raise InputError(f"A bulletin is dated {future['issued'][0]:%F}, which is in the future.")
    stored = bulletins.write_bulletins(store, rows, replace=True)
    return SwpcImport(tallies, stored, screen.rejected(rows)["issued"].unique().sort().to_list())


def read_swpc_files(paths: Sequence[Path]) -> pl.DataFrame:
    """The bulletins in the files, as ``read_bulletins`` would give them after an import."""
    return screen.screened(_read_files(paths)[1])


def _read_files(paths: Sequence[Path]) -> tuple[list[Tally], pl.DataFrame]:
    tallies, parts = [], []
    for path in paths:
        with tables.naming(path):
            tables.check_file(path, MAX_FILE_BYTES)
            tallies.append(tally := Tally(str(path)))
            parts.append(_read_tar(path, tally) if tarfile.is_tarfile(path) else _read_loose(path))
            if not parts[-1].height:
                raise InputError("it holds no forecast or radio flux of SWPC's.")
            tally.read = parts[-1].height
    return tallies, bulletins.merge(parts)


def _read_tar(path: Path, tally: Tally) -> pl.DataFrame:
    rows, skipped = [], 0
    for name, text in sorted(tar_texts(path, MAX_FILE_BYTES)):
        if products.is_rsga(text):
            with tables.naming(repr(name)):
                rows += products.parse_rsga(text)
        else:
            skipped += 1
    if skipped:
        tally.notes.append(f"{skipped:,} files in it are not RSGA bulletins and were skipped.")
    return pl.DataFrame(rows, bulletins.SCHEMA)


def _read_loose(path: Path) -> pl.DataFrame:
    text = whole_text(path, MAX_FILE_BYTES)
    if text.lstrip().startswith(("[", "{")):
        return _read_json(text)
    if products.is_rsga(text):
        return pl.DataFrame(products.parse_rsga(text), bulletins.SCHEMA)
    return _read_table(path)


def _read_json(text: str) -> pl.DataFrame:
    try:
        reply = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not whole JSON: {error}.") from None
    rows = [row for row in reply if isinstance(row, dict)] if isinstance(reply, list) else []
    if any("m_class_1_day" in row for row in rows):
        return products.parse_probabilities(rows)
    if any("reporting_schedule" in row for row in rows):
        return products.parse_radio_flux(rows)
    raise InputError("it is neither solar_probabilities.json nor f107_cm_flux.json.")


def _read_table(path: Path) -> pl.DataFrame:
    """A row per UTC day that was forecast, with probabilities as fractions or in percent."""
    table = tables.read_table(path, _LAYOUT)
    given = [name for name in _LAYOUT.aliases if name in table and name != "date"]
    table = tables.NumberReader().read(tables.TimeReader().read(table, ["date"]), given)
    if "m_class_1_day" in table:  # SWPC's own product as a table, whose date is the day of issue
        return products.parse_probabilities(table.to_dicts())
    # SWPC never gives 100%, so a quiet month of ones is in percent too.
    values = table.select(given).unpivot()["value"]
    percent = (values > 1).any() or (values == values.round()).all()
    table = table.with_columns((pl.col(given) / (100 if percent else 1)).round(6))
    in_range = pl.all_horizontal(pl.col(given).is_between(0, 1).fill_null(True))
    on_the_day = pl.col("date") == pl.col("date").dt.truncate("1d")
    sound = pl.col(tables.FAULT).is_null() & in_range & on_the_day & pl.col("p_m").is_not_null()
    if (bad := table.filter(~sound.fill_null(False))).height:
        raise InputError(f"line {bad[tables.LINE][0]} is not a day with its probabilities.")
    table = table.unique(["date", *given], maintain_order=True)
    if (twice := table.filter(pl.col("date").is_duplicated())).height:
        raise InputError(f"{twice['date'][0]:%Y-%m-%d} has two different forecasts.")
    issued = pl.col("date").dt.offset_by("-1d") + bulletins.ISSUE_TIME
    return table.select(issued=issued, **{f"{name}_day1": name for name in given})
