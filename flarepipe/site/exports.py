"""A forecast for programs: as CSV, as JSON, and in the CCMC Flare Scoreboard's shape."""

from typing import Any

import polars as pl

from flarepipe.dataset.sheet import SYNTHETIC_NOTICE
from flarepipe.periods import headline_rows

#: Rises when a field of ``latest.json`` is removed or changes its meaning.
SCHEMA_VERSION = 1
_CLASSES = {"p_c": "C+", "p_m": "M+", "p_x": "X"}


def as_json(forecast: pl.DataFrame) -> dict[str, Any]:
    rows = _rows(forecast)
    shared = ("issue_time", "model_id", "mode", "flux_scale", "synthetic")
    return {
        "schema_version": SCHEMA_VERSION,
        **{name: rows[0][name] for name in shared},
        "notice": SYNTHETIC_NOTICE if rows[0]["synthetic"] else None,
        "valid_end": _rows(headline_rows(forecast))[0]["valid_end"],
        "forecasts": rows,
    }


def as_csv(forecast: pl.DataFrame) -> bytes:
    """The rows, with a space between the members of a list."""
    lists = pl.col(pl.List(pl.Int32), pl.List(pl.String))
    rows = _plain(forecast).with_columns(lists.cast(pl.List(pl.String)).list.join(" "))
    # A spreadsheet would run a cell that begins like a formula.
    text = pl.col(pl.String).str.replace(r"^(\s*[-+=@]|[\t\r])", "'$1")
    return rows.with_columns(text).write_csv().encode()


def as_scoreboard(forecast: pl.DataFrame) -> dict[str, Any]:
    """The shape that public parsers read; it is not checked against the official schema."""
    rows = _rows(forecast)
    first = rows[0]
    # The shape has no way to say "unknown", and a reader might take a null for zero.
    known = [row for row in rows if None not in (row[name] for name in _CLASSES)]
    mode = "forecast" if first["mode"] == "live" else first["mode"]
    name = "flarepipe_SYNTHETIC" if first["synthetic"] else "flarepipe"
    return {
        "forecast_submission": {
            # The Scoreboard gives a SPASE id to each model that it registers, and ours has none.
            "model": {"short_name": name, "spase_id": ""},
            "issue_time": first["issue_time"],
            "mode": "synthetic" if first["synthetic"] else mode,
            "full_disk_forecasts": [_entry(row) for row in known if row["scope"] == "full_disk"],
            "region_forecasts": [
                {"region_ids": _region_ids(row), **_entry(row)}
                for row in known
                if row["scope"] == "region"
            ],
        }
    }


def _rows(forecast: pl.DataFrame) -> list[dict[str, Any]]:
    return _plain(forecast).to_dicts()


def _plain(forecast: pl.DataFrame) -> pl.DataFrame:
    return forecast.with_columns(
        pl.col(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%SZ"),
        pl.col("latitude", "longitude").cast(pl.Float64).fill_nan(None).round(2),
    )


def _entry(row: dict[str, Any]) -> dict[str, Any]:
    return {
        "prediction_window": {"start_time": row["valid_start"], "end_time": row["valid_end"]},
        "flare_probabilities": [
            {"class": label, "probability": row[name], "uncertainty": None}
            for name, label in _CLASSES.items()
        ],
    }


def _region_ids(row: dict[str, Any]) -> list[dict[str, Any]]:
    ids = [{"type": "NOAA", "number": str(number)} for number in row["noaa_ars"] or []]
    if row["harpnum"] is not None:
        ids.append({"type": "HARP", "number": str(row["harpnum"])})
    return ids
