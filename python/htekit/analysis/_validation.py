"""Repeated cross-validation of every method."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from htekit import _core
from htekit._arrays import Floats
from htekit.analysis._curves import round_step
from htekit.analysis._settings import Settings

_METRICS = (
    *("c_for_benefit", "ici_for_benefit", "ici_expected", "e50", "e90", "eqd", "overfit"),
    *("calibration_mean", "calibration_slope", "loss", "autoc", "qini", "aic"),
)
# These can be undefined in a fold whose fit succeeded.
_COUNTED = ("c_for_benefit", "ici_for_benefit", "calibration_slope")
_COUNTS = ("folds", "firth", "failed", *(f"{name}_undefined" for name in _COUNTED))
_METRIC_SCHEMA = (
    {"method": pl.String} | dict.fromkeys(_METRICS, pl.Float64) | dict.fromkeys(_COUNTS, pl.Int64)
)
_DECISION_SCHEMA = {"method": pl.String} | dict.fromkeys(
    ("threshold", "share_treated", "net_benefit", "treat_everyone"), pl.Float64
)


class Validation(NamedTuple):
    metrics: pl.DataFrame = pl.DataFrame(schema=_METRIC_SCHEMA)
    net_benefit: pl.DataFrame = pl.DataFrame(schema=_DECISION_SCHEMA)
    threshold: float | None = None
    """The one that the summary and the table show."""


def cross_validate(
    resampler: _core.analysis.Resampler, settings: Settings, benefit: Floats, average: float
) -> Validation:
    """`benefit` is the primary method's and `average` the trial's; they scale the thresholds."""
    thresholds, shown = _thresholds(benefit, average, settings.threshold)
    protocol = {
        "folds": settings.folds,
        "repeats": settings.repeats,
        "stage_two_only": settings.stage_two_only,
        "drop_surplus": settings.surplus == "drop",
        "reference": settings.standard[0].spec(),
        "thresholds": thresholds,
    }
    results = resampler.cross_validate([method.spec() for method in settings.methods], protocol)
    rows, decisions = [], []
    for method, result in zip(settings.methods, results, strict=True):
        tally, means = result["tally"], dict(result["metrics"])
        scored = tally["ok"] + tally["firth"]
        rows.append(
            {"method": method.label, "folds": scored + tally["failed"]}
            | {name: tally[name] for name in ("firth", "failed")}
            | {name: mean["value"] for name, mean in means.items()}
            | {f"{name}_undefined": scored - means[name]["folds"] for name in _COUNTED if means}
        )
        decisions += [(method.label, *decision) for decision in result["decisions"]]
    return Validation(
        pl.DataFrame(rows, schema=_METRIC_SCHEMA),
        pl.DataFrame(decisions, schema=_DECISION_SCHEMA, orient="row"),
        shown,
    )


def _thresholds(benefit: Floats, average: float, chosen: float | None) -> tuple[list[float], float]:
    """Round thresholds, and the one to show: by default that nearest the average benefit."""
    top = max(float(np.quantile(benefit, 0.975)), 2 * abs(average), 1.2 * (chosen or 0), 0.002)
    step = round_step(min(top, 1.0), 30, (1, 2, 5))
    grid = [round(k * step, 12) for k in range(math.ceil(min(top, 1.0) / step) + 1)]
    shown = min(grid, key=lambda each: abs(each - average)) if chosen is None else chosen
    return sorted({*grid, shown}), shown
