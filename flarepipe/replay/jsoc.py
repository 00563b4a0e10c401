"""JSOC's `jsoc_info` program."""

import json
import re
from collections.abc import Mapping
from datetime import datetime, timedelta

import polars as pl

from flarepipe.parameters import LORENTZ_PARAMETERS, NO_SUCH_KEYWORD, SHARP_PARAMETERS
from flarepipe.sharp.keywords import POSITIONS, UNITS
from flarepipe.tai import T_REC_FORMAT, tai_to_utc, utc_to_tai

_TIME = r"\d{4}\.\d\d\.\d\d_\d\d:\d\d:\d\d_TAI"
_RECORD_SET = re.compile(
    rf"[\w.]+\[(?P<harpnum>\d*)\](\[(?P<slots>\$|(?P<first>{_TIME})"
    rf"(/(?P<count>\d+)(?P<unit>[dhms])|-(?P<last>{_TIME}))?)\])?"
)
_UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_REGIONS = pl.col("noaa_ars")
_COMMON = {
    "HARPNUM": ("int", pl.col("harpnum")),
    "T_REC": ("time", pl.col("tai").dt.to_string(T_REC_FORMAT)),
    "DATE": ("time", pl.col("computed_at").dt.to_string("%Y-%m-%dT%H:%M:%SZ")),
    "QUALITY": ("int", pl.col("hexadecimal")),
}
_SHARP = _COMMON | {
    "NOAA_AR": ("int", _REGIONS.list.first().fill_null(0)),
    "NOAA_NUM": ("int", _REGIONS.list.len()),
    "NOAA_ARS": ("string", _REGIONS.cast(pl.List(pl.String)).list.join(",").replace("", None)),
    **{keyword: ("float", pl.col(column)) for keyword, column in POSITIONS.items()},
    **{name: ("float", pl.col(name)) for name in SHARP_PARAMETERS},
}
_KEYWORDS = {
    "hmi.sharp_cea_720s": _SHARP,
    "hmi.sharp_cea_720s_nrt": _SHARP,
    "cgem.lorentz": _COMMON | {name: ("float", pl.col(name)) for name in LORENTZ_PARAMETERS},
}


def answer(
    query: Mapping[str, str], definitive: pl.DataFrame, nrt: pl.DataFrame, record_cap: int
) -> str:
    """The reply to a query, given the records published so far in order of time."""
    record_set = query.get("ds", "")
    series = record_set.partition("[")[0].lower()
    if series not in _KEYWORDS:
        return _error("series not found")
    if query.get("op") == "series_struct":
        return _describe(series)
    if query.get("op") != "rs_list" or not (selection := _RECORD_SET.fullmatch(record_set)):
        return _error("invalid record-set specification")

    rows = _select(nrt if series.endswith("_nrt") else definitive, selection)
    if series == "cgem.lorentz":
        rows = rows.drop_nulls("TOTBSQ")
    if limit := int(query.get("n", 0)):
        rows = rows.head(limit) if limit > 0 else rows.tail(-limit)
    if rows.height > record_cap:
        return _error("series not found")  # JSOC's words for too many records
    if rows.is_empty():
        return json.dumps({"count": 0, "runtime": 0.02, "status": 0})
    return _list(rows, series, query.get("key", "").split(","))


def _error(text: str) -> str:
    return json.dumps({"status": 1, "error": text})


def _describe(series: str) -> str:
    blank = {"recscope": "variable", "defval": "", "note": ""}
    keywords = [
        {"name": name, "type": kind, "units": UNITS.get(name, "none")} | blank
        for name, (kind, _) in _KEYWORDS[series].items()
    ]
    description = {"primekeys": ["HARPNUM", "T_REC"], "keywords": keywords}
    return json.dumps(description | {"segments": [], "links": [], "status": 0})


def _select(rows: pl.DataFrame, selection: re.Match[str]) -> pl.DataFrame:
    if selection["harpnum"]:
        rows = rows.filter(harpnum=int(selection["harpnum"]))
    if selection["slots"] == "$":
        rows = rows.filter(pl.col("time") == pl.col("time").max())
    elif selection["slots"]:
        start = _utc(selection["first"])
        if selection["count"]:
            seconds = int(selection["count"]) * _UNIT_SECONDS[selection["unit"]]
            end = start + timedelta(seconds=seconds)
        else:
            end = _utc(selection["last"] or selection["first"]) + timedelta(seconds=720)
        # Half a slot early, since times snap to slots and a leap second may lie between.
        low, high = (rows["time"].search_sorted(t - timedelta(seconds=360)) for t in (start, end))
        rows = rows[low:high]
    return rows.sort("harpnum", "time")


def _utc(t_rec: str) -> datetime:
    return tai_to_utc(pl.Series([t_rec]).str.to_datetime(T_REC_FORMAT))[0]


def _list(rows: pl.DataFrame, series: str, keys: list[str]) -> str:
    hexadecimal = {flags: f"0x{flags:08x}" for flags in rows["quality"].drop_nulls().unique()}
    rows = rows.with_columns(
        tai=utc_to_tai(rows["time"]),
        hexadecimal=pl.col("quality").replace_strict(
            hexadecimal, default="0x80000000", return_dtype=pl.String
        ),
    )
    absent = ("string", pl.repeat(NO_SUCH_KEYWORD, pl.len()))
    columns = (_KEYWORDS[series].get(key.upper(), absent)[1] for key in keys)
    joined = rows.select(
        column.cast(pl.String).fill_null("MISSING").str.join('","').alias(str(position))
        for position, column in enumerate(columns)
    ).row(0)
    keywords = ",".join(
        f'{{"name":{json.dumps(key)},"values":["{values}"]}}'
        for key, values in zip(keys, joined, strict=True)
    )
    rest = f'"segments":[],"links":[],"count":{rows.height},"runtime":0.02,"status":0'
    return f'{{"keywords":[{keywords}],{rest}}}'
