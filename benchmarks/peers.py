"""Windowing and fetching as a pandas user would write them."""

from pathlib import Path

import drms
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from flarepipe.parameters import DEFAULT_PARAMETERS

PARAMETERS = list(DEFAULT_PARAMETERS)


def pandas_dataset(home, out):
    """A loop over regions and their windows. Returns how many windows it wrote."""
    columns = ["harpnum", "time", "noaa_ars", *PARAMETERS]
    records = pd.read_parquet(Path(home, "sharp/definitive"), columns=columns)
    flares = pd.read_parquet(Path(home, "flares"), columns=["peak", "noaa_ar", "flux_modern"])
    records["slot"] = records["time"].dt.ceil("12min")
    rows, windows = [], []
    for harpnum, region in records[records["USFLUX"] != 0].groupby("harpnum"):
        own = flares[flares["noaa_ar"].isin(region["noaa_ars"].iloc[-1])]
        flux = own.set_index("peak")["flux_modern"].sort_index()
        first, last = region["slot"].min(), region["slot"].max()
        slots = pd.date_range(first - pd.Timedelta("3h"), last + pd.Timedelta("3h"), freq="12min")
        series = region.set_index("slot")[PARAMETERS].reindex(slots)
        for end in np.flatnonzero(slots.minute == 0):
            window = series.iloc[max(end - 59, 0) : end + 1]
            if len(window) < 60 or window.count().min() < 48:
                continue
            after = slots[end] + pd.Timedelta("1s")
            peaks = [flux[after : slots[end] + pd.Timedelta(hours=h)].max() for h in (12, 24)]
            rows.append((harpnum, slots[end], *peaks))
            windows.append(window.interpolate(limit_direction="both").to_numpy(np.float32))
    values = np.stack(windows)
    table = pa.Table.from_pandas(pd.DataFrame(rows, columns=["harpnum", "obs_end", "f12", "f24"]))
    for index, name in enumerate(PARAMETERS):
        arrays = pa.FixedSizeListArray.from_arrays(values[:, :, index].ravel(), 60)
        table = table.append_column(name, arrays)
    pq.write_table(table, out)
    return len(rows)


def drms_fetch(url, keywords, start, days, out):
    config = drms.ServerConfig(name="replay", cgi_baseurl=url, cgi_jsoc_info="jsoc_info")
    record_set = f"hmi.sharp_cea_720s[][{start:%Y.%m.%d}_00:00:00_TAI/{days}d]"
    frame = drms.Client(config).query(record_set, key=keywords)
    frame["T_REC"] = drms.to_datetime(frame["T_REC"])
    frame.to_parquet(out)
    return len(frame)
