"""The arms compared by their event rates: overall, in strata of risk, and for adverse events."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from htekit import _core
from htekit._arrays import Floats
from htekit.analysis._strata import Strata

_MEASURES = ("risk_difference", "risk_ratio", "odds_ratio", "nnt")
_COUNTS = ("patients", "patients_control", "events_control", "patients_treated", "events_treated")
_CONTRAST = {
    **dict.fromkeys(_COUNTS, pl.Int64),
    **dict.fromkeys(("risk_control", "risk_treated"), pl.Float64),
    **{f"{name}{end}": pl.Float64 for name in _MEASURES for end in ("", "_lower", "_upper")},
}


def overall_table(y: Floats, z: Floats, critical: float) -> pl.DataFrame:
    """One row. `critical` is the normal quantile of the intervals."""
    return pl.DataFrame([_contrast(y, z, critical)], schema=_CONTRAST)


def strata_table(strata: Strata, y: Floats, z: Floats, critical: float) -> pl.DataFrame:
    """A row for each stratum, from the lowest risk to the highest."""
    rows = [_contrast(y[members], z[members], critical) for members in strata.members()]
    return strata.describe().hstack(pl.DataFrame(rows, schema=_CONTRAST))


def adverse_table(
    events: Mapping[str, Floats], strata: Strata, z: Floats, critical: float
) -> pl.DataFrame:
    """For each event, a row for all patients, whose stratum is null, and one for each stratum."""
    groups: dict[int | None, Any] = {None: slice(None)}
    if strata.count > 1:
        groups.update(enumerate(strata.members(), 1))
    rows = [
        {"adverse_event": name, "stratum": stratum} | _contrast(y[members], z[members], critical)
        for name, y in events.items()
        for stratum, members in groups.items()
    ]
    return pl.DataFrame(rows, schema={"adverse_event": pl.String, "stratum": pl.Int64} | _CONTRAST)


def heterogeneity_table(
    p_values: tuple[float | None, float | None], strata: pl.DataFrame
) -> pl.DataFrame:
    """The tests along a line and a spline, and the top stratum's benefit less the bottom one's."""
    extremes: tuple[float | None, ...] = (None, None, None)
    if strata.height > 1:
        limits = strata.select("risk_difference", "risk_difference_lower", "risk_difference_upper")
        extremes = _core.analysis.interval_difference(limits.row(-1), limits.row(0))
    rows = [
        ("relative", "interaction_p", p_values[0], None, None),
        ("relative", "spline_interaction_p", p_values[1], None, None),
        ("absolute", "top_less_bottom", *extremes),
    ]
    numbers = dict.fromkeys(("estimate", "lower", "upper"), pl.Float64)
    schema = {"scale": pl.String, "measure": pl.String} | numbers
    return pl.DataFrame(rows, schema=schema, orient="row")


def _contrast(y: Floats, z: Floats, critical: float) -> dict[str, float | None]:
    """Patients whose outcome is NaN are in no denominator."""
    known = ~np.isnan(y)
    row: dict[str, float | None] = {"patients": int(known.sum())}
    arms = []
    for side, arm in enumerate(("control", "treated")):
        outcomes = y[known & (z == side)]
        events, patients = int(outcomes.sum()), len(outcomes)
        row[f"patients_{arm}"], row[f"events_{arm}"] = patients, events
        row[f"risk_{arm}"] = events / patients if patients else None
        arms.append((events, patients))
    if not all(patients for _, patients in arms):
        return row
    intervals = _core.analysis.compare_arms(arms[0], arms[1], critical)
    difference, lower, upper = intervals[0]
    # The reciprocal turns the limits round, and passes through infinity where they differ in sign.
    nnt = tuple(1 / value if value else math.inf for value in (difference, upper, lower))
    for name, (estimate, *limits) in zip(_MEASURES, (*intervals, nnt), strict=True):
        row[name] = None if math.isnan(estimate) else estimate
        row[f"{name}_lower"], row[f"{name}_upper"] = limits
    return row
