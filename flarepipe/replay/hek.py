"""HEK's `her` search, with each flare as SWPC and as SSW Latest Events list it."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from flarepipe.times import as_utc

SWPC, SSW = "SWPC", "SSW Latest Events"


def answer(
    query: Mapping[str, str], flares: pl.DataFrame, *, page_size: int, blank_regions: bool
) -> str:
    start, end = as_utc(query["event_starttime"]), as_utc(query["event_endtime"])
    # Events that merely overlap the range are returned.
    overlapping = flares.filter(
        pl.col("start") <= end, pl.max_horizontal("start", "peak", "end") >= start
    )
    sources = [
        query["value" + key.removeprefix("param")]
        for key, name in query.items()
        if key.startswith("param") and name.lower() == "frm_name"
    ]
    rows = [
        _row(flare, source, blank_regions)
        for flare in overlapping.to_dicts()
        for source in (SWPC, SSW)
        if source in sources or not sources
    ]
    size = min(page_size, int(query.get("result_limit", page_size)))
    last = size * int(query.get("page", 1))
    page = rows[last - size : last]
    return json.dumps({"result": page, "association": [], "overmax": len(rows) > last})


def _row(flare: dict[str, Any], source: str, blank_regions: bool) -> dict[str, Any]:
    located = source == SSW and flare["longitude"] is not None
    x, y = (flare["longitude"], flare["latitude"]) if located else (0, 0)
    region = flare["noaa_ar"] or 0
    if source == SSW:
        region %= 10000
    elif blank_regions:
        region = 0
    start, peak, end = (
        f"{flare[name]:%Y-%m-%dT%H:%M:%S}" if flare[name] else ""
        for name in ("start", "peak", "end")
    )
    return {
        "kb_archivid": f"ivo://replay/FL_{source[:3]}_{start}_{flare['goes_class']}",
        "event_type": "FL",
        "frm_name": source,
        "obs_observatory": "SDO" if source == SSW else "GOES",
        "event_starttime": start,
        "event_peaktime": peak,
        "event_endtime": end,
        "fl_goescls": flare["goes_class"],
        "fl_peakflux": None,
        "ar_noaanum": region,
        "noposition": "false" if located else "true",
        "hgs_x": x,
        "hgs_y": y,
        "event_coord1": x,
        "event_coord2": y,
        "event_coord3": None,
        "event_coordunit": "degrees",
        "event_coordsys": "UTC-HGS-TOPO",
    }
