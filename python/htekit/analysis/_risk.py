"""How well the risk model predicts the outcome, and how risk is spread."""

from __future__ import annotations

import math

import numpy as np
import polars as pl

from htekit import _core
from htekit._arrays import Floats
from htekit.analysis._curves import round_step
from htekit.analysis._strata import Strata, expit
from htekit.glm import logistic
from htekit.models import Model

_ARMS = ("control", "treated")
_METRICS = pl.Schema(
    {"metric": pl.String} | dict.fromkeys(("estimate", "lower", "upper"), pl.Float64)
)
_Row = tuple[str, float | None, float | None, float | None]


def coefficient_table(model: Model, critical: float) -> pl.DataFrame:
    """The risk model's log odds ratios, with Wald limits; none for a published score."""
    estimate, half = pl.col("estimate"), critical * pl.col("se")
    coefficients = model.coefficients.filter(stage="risk").drop("stage")
    return coefficients.with_columns(lower=estimate - half, upper=estimate + half)


def performance_table(
    u: Floats | None, y: Floats, z: Floats, *, columns: int, critical: float
) -> pl.DataFrame:
    """From out-of-fold `u`, or None without any; `columns` is 0 for a published score."""
    rows = [] if u is None else _performance(u, y, z, columns, critical)
    return pl.DataFrame(rows, schema=_METRICS, orient="row")


def _performance(u: Floats, y: Floats, z: Floats, columns: int, critical: float) -> list[_Row]:
    c, c_se = _core.analysis.c_statistic(u, y) or (math.nan, math.nan)
    calibration = logistic(np.column_stack([z, u]), y, threads=1)
    slope, slope_se = calibration.coef[2], calibration.se[2]
    reach = critical * _widening(slope / slope_se, columns)
    risk, control = np.sort(expit(u)), z == 0
    quarter = max(len(risk) // 4, 1)
    points: dict[str, float | None] = {
        "events_per_term": min(y.sum(), len(y) - y.sum()) / columns if columns else None,
        "predicted_control_risk": expit(u[control]).mean(),
        "observed_control_risk": y[control].mean(),
        "mean_risk": risk.mean(),
        "median_risk": float(np.median(risk)),
        "extreme_quarter_risk_ratio": risk[-quarter:].mean() / max(risk[:quarter].mean(), 1e-300),
    }
    return [
        _with_limits("c_statistic", c, reach * c_se, 0.0, 1.0),
        _with_limits("calibration_slope", slope, reach * slope_se, -math.inf, math.inf),
        *((name, value, None, None) for name, value in points.items()),
    ]


def _widening(wald: float, columns: int) -> float:
    """How much a standard error grows because each patient helped to predict the others.

    With `k` columns and a chi-square of `s²` in sample, the out-of-fold Wald statistic is about
    `(s² - k) / s`, and its variance is `1 + k / s²`: twice the nominal where nothing is learnt.
    """
    if not columns:
        return 1.0
    wald = wald if wald > 0 else 0.0
    s = (wald + math.sqrt(wald**2 + 4 * columns)) / 2
    return math.sqrt(1 + columns / s**2)


def _with_limits(name: str, estimate: float, half: float, low: float, high: float) -> _Row:
    if not half > 0:
        return name, estimate, None, None
    return name, estimate, max(estimate - half, low), min(estimate + half, high)


def calibration_table(u: Floats, y: Floats, z: Floats) -> pl.DataFrame:
    """Each arm's mean baseline risk and event rate, in 4 to 10 groups of about 25 events."""
    groups = Strata.cut(u, y, z, int(np.clip(y.sum() // 25, 4, 10)))
    rows = [
        (arm, group, int(cell.sum()), groups.risk[cell].mean(), y[cell].mean())
        for side, arm in enumerate(_ARMS)
        for group, members in enumerate(groups.members(), 1)
        for cell in [members & (z == side)]
    ]
    names = ["arm", "group", "patients", "baseline_risk", "observed_risk"]
    # A mean of so few would say little of the model, and much of a patient.
    return pl.DataFrame(rows, schema=names, orient="row").filter(pl.col("patients") >= 5)


def distribution_table(u: Floats, z: Floats) -> pl.DataFrame:
    """Each arm's patients in round bins of risk. The last bin holds all the rest, up to 1."""
    risk = expit(u)
    top = max(float(np.quantile(risk, 0.99)), 1e-4)
    step = round_step(top, int(np.clip(math.sqrt(len(risk)), 8, 40)))
    starts = (np.arange(math.ceil(top / step) + 1) * step).round(12)
    starts = starts[starts < 1]
    bins = np.searchsorted(starts, risk, side="right") - 1
    arms = []
    for side, arm in enumerate(_ARMS):
        patients = np.bincount(bins[z == side], minlength=len(starts))
        columns = {"arm": arm, "risk_from": starts, "risk_to": np.append(starts[1:], 1.0)}
        arms.append(
            pl.DataFrame(columns | {"patients": patients, "share": patients / patients.sum()})
        )
    return pl.concat(arms)
