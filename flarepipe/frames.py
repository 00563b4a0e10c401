"""What all of flarepipe's polars frames have in common."""

import numpy as np
import polars as pl

UTC_TIME = pl.Datetime("us", "UTC")


def conform(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The frame in the schema, with nulls for the columns that it lacks."""
    return frame.with_columns(
        (pl.col(name) if name in frame else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in schema.items()
    ).select(schema.names())


def epoch_seconds(times: pl.Series) -> np.ndarray:
    return times.to_numpy().astype("datetime64[s]").view(np.int64)
