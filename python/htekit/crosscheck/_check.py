"""Differences between two computations, and the verdict on them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from htekit._arrays import Floats

_SCHEMA = {
    "subject": pl.String,
    "quantity": pl.String,
    "difference": pl.Float64,
    "tolerance": pl.Float64,
}


class Difference(NamedTuple):
    quantity: str
    difference: float
    tolerance: float


def numeric(
    quantity: str, ours: Any, theirs: Any, tolerance: float, *, unit: float | Floats = 1.0
) -> Difference:
    """The largest difference, in multiples of `unit`. None and NaN agree only with each other."""
    first, second = (np.asarray(values, dtype=np.float64) for values in (ours, theirs))
    if first.shape != second.shape or (np.isnan(first) != np.isnan(second)).any():
        return Difference(quantity, np.inf, tolerance)
    with np.errstate(invalid="ignore"):
        gaps = np.where(np.isnan(first), 0, np.abs(first - second) / unit)
    return Difference(quantity, float(np.nan_to_num(gaps, nan=np.inf).max(initial=0)), tolerance)


def exact(quantity: str, ours: object, theirs: object) -> Difference:
    """0 where they are equal, and infinite otherwise."""
    return Difference(quantity, 0.0 if ours == theirs else np.inf, 0.0)


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """The result of a cross-check. It is true where everything agrees."""

    differences: pl.DataFrame
    """`subject`, `quantity`, the largest `difference`, its `tolerance`, and whether it `agrees`."""

    @classmethod
    def of(cls, subjects: Iterable[tuple[str, Iterable[Difference]]]) -> Check:
        """From each subject's name and differences."""
        rows = [(subject, *found) for subject, differences in subjects for found in differences]
        frame = pl.DataFrame(rows, schema=_SCHEMA, orient="row")
        return cls(frame.with_columns(agrees=pl.col("difference") <= pl.col("tolerance")))

    @property
    def agrees(self) -> bool:
        """Whether every difference is within its tolerance."""
        return self.differences["agrees"].all()

    @property
    def largest(self) -> pl.DataFrame:
        """For each subject, the row of `differences` that is largest beside its tolerance."""
        share = (pl.col("difference") / pl.col("tolerance")).fill_nan(0)
        return self.differences.group_by("subject", maintain_order=True).agg(
            pl.all().get(share.arg_max())
        )

    @property
    def verdict(self) -> str:
        """One sentence."""
        total, faults = len(self.differences), self.differences.filter(~pl.col("agrees"))
        if faults.is_empty():
            return f"Agrees: all {total:,} comparisons are within their tolerances."
        subject, quantity, difference, tolerance, _ = faults.row(0)
        return (
            f"DISAGREES in {len(faults):,} of {total:,} comparisons. The first is {quantity} of "
            f"{subject}: {difference:.1e}, where {tolerance:.0e} is allowed."
        )

    def __bool__(self) -> bool:
        return self.agrees

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=60, tbl_hide_dataframe_shape=True, fmt_str_lengths=60):
            return f"{self.verdict}\n{self.largest}"
