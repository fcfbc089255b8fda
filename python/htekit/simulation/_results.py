"""Rows as they are computed and saved, and the frame of results that they become.

Saved rows identify their scenario by its key, the hash of its parameters. Scenario ids can change
between commands, so they are joined on only when results are read.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import polars as pl

from htekit._fork import require_polars
from htekit.errors import InputError
from htekit.scenarios import labels
from htekit.scenarios._checks import keys_of
from htekit.simulation._columns import TEXT, Columns
from htekit.simulation._metrics import numeric_columns

# The prefix keeps this column apart from any label of a user's scenarios.
KEY = "htekit:key"
# These columns name a row of results.
ROW = ("scenario", "replication", "method")


def row_schema(metrics: Sequence[str]) -> pl.Schema:
    """The columns of the rows of a sweep whose metrics have these names."""
    return pl.Schema(
        {
            KEY: pl.String,
            "replication": pl.Int64,
            "method": pl.String,
            **dict.fromkeys(TEXT, pl.String),
            **dict.fromkeys(numeric_columns(metrics), pl.Float64),
        }
    )


def row_bytes(metrics: Sequence[str]) -> int:
    return 8 * len(numeric_columns(metrics)) + 100


def as_rows(columns: Columns, keys: list[str], schema: pl.Schema) -> pl.DataFrame:
    """A batch's columns as a frame. `columns["task"]` is each row's position in `keys`."""
    named = columns | {KEY: pl.Series(keys).gather(columns["task"])}
    return pl.DataFrame(
        [pl.Series(name, named[name], kind, nan_to_null=True) for name, kind in schema.items()]
    )


def with_ids(rows: pl.LazyFrame, ids: pl.DataFrame) -> pl.LazyFrame:
    """Replace keys by ids, in any order. Scenarios with equal parameters each get the rows."""
    joined = rows.join(ids.lazy().select(KEY, pl.col("scenario").cast(pl.Int64)), on=KEY)
    return joined.select("scenario", pl.exclude("scenario", KEY), scenario_key=KEY)


def as_results(
    parts: Sequence[pl.DataFrame], ids: pl.DataFrame, methods: Sequence[str]
) -> pl.DataFrame:
    """Results by scenario, then replication, then method in the order of `methods`."""
    rows = pl.concat(parts)
    order = pl.col("method").cast(pl.Enum(methods))
    return with_ids(rows.lazy(), ids).sort("scenario", "replication", order).collect()


def warn_of_failures(results: pl.LazyFrame, *, stacklevel: int) -> None:
    """Warn of each method that has only failed rows, with its commonest reason."""
    failed = pl.col("status") == "failed"
    methods = results.group_by("method").agg(failed.all()).collect(engine="streaming")
    for method in sorted(methods.filter("status")["method"]):
        reasons = results.filter(method=method).group_by("reason").len().sort("len", "reason")
        warnings.warn(
            f"The method {method!r} failed in every replication, most often with: "
            f"{reasons.collect()['reason'][-1]}",
            stacklevel=stacklevel,
        )


def checked_results(results: object, columns: Sequence[str] = ()) -> pl.LazyFrame:
    """A user's frame of results, which must have `columns` too.

    The frame may join several runs. In what is returned, an id stands for one scenario, and each
    of its replications has at most one row for a method.
    """
    require_polars()
    if not isinstance(results, pl.DataFrame | pl.LazyFrame):
        raise InputError(
            f"results is a {type(results).__name__}; give the frame that simulate() or "
            "load_results() returns."
        )
    for name in ("scenario", "method", "status", *columns):
        if name not in results.collect_schema():
            raise InputError(f"results has no column {name!r}; keep it in the frame.")
    rows = results.lazy()
    if "scenario_key" in rows.collect_schema():
        _require_one_scenario_for_each_id(rows)
    return _each_row_once(rows) if "replication" in rows.collect_schema() else rows


def _require_one_scenario_for_each_id(rows: pl.LazyFrame) -> None:
    ids = rows.select("scenario", "scenario_key").unique().drop_nulls().collect()["scenario"]
    if ids.is_duplicated().any():
        raise InputError(
            f"In results, scenario {ids.mode().min()!r} stands for different scenarios, as its "
            "scenario_key shows. Before joining runs, give them ids of their own, as with "
            '.with_columns(pl.col("scenario") + 1000) on the results and scenarios of one.'
        )


def _each_row_once(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Drop the copies of a row, which runs that overlap have, and refuse rows that conflict."""

    def repeated(frame: pl.LazyFrame) -> pl.DataFrame:
        return frame.group_by(ROW).len().filter(pl.col("len") > 1).sort(ROW).head(1).collect()

    if repeated(rows).is_empty():
        return rows
    rows = rows.unique(maintain_order=True)
    if conflicts := repeated(rows).rows():
        scenario, replication, method, count = conflicts[0]
        raise InputError(
            f"results has {count} different rows for scenario {scenario}, replication "
            f"{replication} and the method {method!r}. Keep one; or, if they come from other "
            "seeds, populations or methods, give them their own replication, scenario or method."
        )
    return rows


def checked_labels(scenarios: pl.DataFrame) -> pl.DataFrame:
    """The labels of the scenarios that a user gives beside results."""
    found = labels(scenarios)
    ids = found["scenario"]
    if ids.is_duplicated().any():
        raise InputError(
            f"scenarios has the id {ids.mode().min()!r} more than once; give the frame that "
            "simulate() was given."
        )
    return found


def warn_of_other_scenarios(results: pl.LazyFrame, scenarios: pl.DataFrame) -> None:
    """Warn where the labels of `scenarios` would be put on the results of other scenarios.

    It is no error, since a user may have edited a parameter only to show it differently.
    """
    if "scenario_key" not in results.collect_schema():
        return
    try:
        keys = keys_of(scenarios)
    except InputError:  # Labels need fewer columns than keys do.
        return
    found = results.select("scenario", "scenario_key").unique().drop_nulls().collect()
    if others := [number for number, key in found.rows() if keys.get(number, key) != key]:
        warnings.warn(
            f"In scenarios, scenario {min(others)} has other parameters than those that its "
            "results were simulated with, so its labels may be wrong. Give the frame that "
            "simulate() was given or, for a folder, htekit.simulation.open_run(folder).scenarios.",
            stacklevel=4,
        )
