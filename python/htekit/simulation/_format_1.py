"""The `results.parquet` of format 1, which names its scenarios by id alone.

It was a copy of the pieces, and is needed where they have been deleted. Its ids are those of the
last command that finished, while `scenarios.parquet` has those of the last one that began.
"""

from __future__ import annotations

import io
from contextlib import suppress
from pathlib import Path

import polars as pl

from htekit.data import write_csv
from htekit.scenarios import labels
from htekit.simulation._manifest import SUMMARY
from htekit.simulation._results import KEY

# This column of scenarios.parquet counts each scenario's replications in results.parquet.
PUBLISHED = "htekit:published"


def keys_by_id(results: pl.LazyFrame, catalog: pl.DataFrame, folder: Path) -> dict[int, str] | None:
    """Each id's key; or None if the file is unreadable, or its ids may have moved since."""
    with suppress(OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        ends = results.group_by("scenario").agg(end=pl.col("replication").max() + 1).collect()
        known = ends.join(catalog.select("scenario", KEY, PUBLISHED), on="scenario")
        known = known.filter(pl.col(PUBLISHED).is_between(1, "end"))
        if known.height == ends.height and not _ids_were_exchanged(catalog, folder):
            return dict(known.select("scenario", KEY).rows())
    return None


def _ids_were_exchanged(catalog: pl.DataFrame, folder: Path) -> bool:
    """Whether the summary, which was written with the results, gives an id another's labels."""
    buffer = io.BytesIO()
    write_csv(labels(catalog.drop(KEY, PUBLISHED)), buffer)
    now = pl.read_csv(buffer.getvalue(), infer_schema=False)
    try:
        then = pl.read_csv((folder / SUMMARY).read_bytes(), infer_schema=False)
        names = [name for name in now.columns if name in then and f"label_{name}" not in then]
        moved = then.select(names).join(now, on=names, how="anti", nulls_equal=True)
        return not moved.join(now, on=names[1:], how="semi", nulls_equal=True).is_empty()
    except (OSError, ValueError, pl.exceptions.PolarsError):
        return False
