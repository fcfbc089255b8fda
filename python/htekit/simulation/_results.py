"""Rows as they are computed and saved, and the frame of results that they become.

Rows know their scenario by its key, the hash of its parameters. Ids are given to them last.
"""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from htekit.simulation._columns import METRICS, TEXT, Columns

# No label of a scenario is likely to have this name.
KEY = "htekit:key"
ROW_SCHEMA = pl.Schema(
    {
        KEY: pl.String,
        "replication": pl.Int64,
        "method": pl.String,
        **dict.fromkeys(TEXT, pl.String),
        **dict.fromkeys(METRICS, pl.Float64),
    }
)
ROW_BYTES = 8 * len(METRICS) + 100


def as_rows(columns: Columns, keys: list[str]) -> pl.DataFrame:
    """`columns["task"]` is each row's position in `keys`."""
    named = columns | {KEY: pl.Series(keys).gather(columns["task"])}
    return pl.DataFrame(
        [pl.Series(name, named[name], kind, nan_to_null=True) for name, kind in ROW_SCHEMA.items()]
    )


def with_ids(rows: pl.LazyFrame, ids: pl.DataFrame) -> pl.LazyFrame:
    """Results in any order. Scenarios with equal parameters each get a copy of their rows."""
    joined = rows.join(ids.lazy().select(KEY, pl.col("scenario").cast(pl.Int64)), on=KEY)
    return joined.select("scenario", *ROW_SCHEMA.names()[1:])


def as_results(
    parts: Sequence[pl.DataFrame], ids: pl.DataFrame, methods: Sequence[str]
) -> pl.DataFrame:
    """Results by scenario, then replication, then method in the order of `methods`."""
    rows = pl.concat([ROW_SCHEMA.to_frame(), *parts])
    order = pl.col("method").cast(pl.Enum(methods))
    return with_ids(rows.lazy(), ids).sort("scenario", "replication", order).collect()
