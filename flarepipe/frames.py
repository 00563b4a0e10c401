"""What all of flarepipe's polars frames have in common."""

from collections.abc import Mapping

import numpy as np
import polars as pl

UTC_TIME = pl.Datetime("us", "UTC")


def completed(frame: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """The frame with the schema's types, and with nulls for the schema's columns that it lacks."""
    return frame.with_columns(
        (pl.col(name) if name in frame else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in schema.items()
    )


def conform(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The frame in the schema: ``completed``, and without other columns."""
    return completed(frame, schema).select(schema.names())


def attach(rows: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """The rows with the columns of ``found``, whose ``index`` is a row's position. Else null."""
    return rows.with_row_index().join(found, "index", "left", maintain_order="left").drop("index")


def epoch_seconds(times: pl.Series) -> np.ndarray:
    return times.to_numpy().astype("datetime64[s]").view(np.int64)
