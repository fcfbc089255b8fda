"""True benefit against baseline risk, for figures."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from htekit import _core
from htekit._arrays import Floats, Values
from htekit.scenarios._checks import checked
from htekit.scenarios._frame import Row
from htekit.scenarios._resampled import resampled_matrix

if TYPE_CHECKING:
    from htekit.data import Trial

_STEPS = 40
# The extremes of a normal covariate say only how many points there are.
_QUANTILES = (np.arange(_STEPS + 1) / _STEPS).clip(0.005, 0.995)
# With the coefficients, one real patient's exact risk would give away that patient's covariates.
_POOLED_PATIENTS = 11
_POOLED_DECIMALS = 5


def truth(frame: pl.DataFrame, resampled: Trial | Values | None = None) -> pl.DataFrame:
    """41 rows for each scenario, at quantiles from 0.005 to 0.995.

    `baseline_risk` is that quantile of the risk under control, `benefit` the mean true benefit of
    patients at that risk, and `benefit_quantile` the same quantile of true benefit itself.
    With resampled covariates, each figure is a rounded mean over 11 neighbouring patients.
    """
    scenarios = checked(frame, resampled)
    matrix = resampled_matrix(resampled)
    known: dict[str, Floats] = {}
    curves = []
    for scenario in scenarios:
        key = json.dumps(scenario.parameters | {"n": None, "allocation": None})
        if key not in known:
            known[key] = _curve(scenario.parameters, matrix)
        curves.append(known[key])
    risk, benefit, benefit_quantile = np.hstack(curves)
    return pl.DataFrame(
        {
            "scenario": np.repeat([scenario.id for scenario in scenarios], len(_QUANTILES)),
            "quantile": np.tile(_QUANTILES, len(scenarios)),
            "baseline_risk": risk,
            "benefit": benefit,
            "benefit_quantile": benefit_quantile,
        }
    )


def _curve(parameters: Row, resampled: Floats | None) -> Floats:
    _, control, treated = _core.scenarios.expected(parameters, resampled)
    order = np.argsort(control)
    risk, benefit = control[order], (control - treated)[order]
    ranks = np.rint(_QUANTILES * (len(risk) - 1)).astype(np.intp)
    pooled = min(_POOLED_PATIENTS, len(risk)) if parameters["resampled_checksum"] else 1
    lowest = (ranks - pooled // 2).clip(0, len(risk) - pooled)
    neighbours = lowest[:, None] + np.arange(pooled)
    curve = np.array([part[neighbours].mean(axis=1) for part in (risk, benefit, np.sort(benefit))])
    if any(covariate["interaction"] for covariate in parameters["covariates"]):
        # Patients at one risk differ in benefit: average over the neighbours and all their ties.
        reach = np.minimum(len(risk) // (2 * _STEPS), np.minimum(ranks, len(risk) - 1 - ranks))
        first = np.searchsorted(risk, risk[np.minimum(ranks - reach, lowest)], side="left")
        last = np.maximum(ranks + reach, neighbours[:, -1])
        stop = np.searchsorted(risk, risk[last], side="right")
        totals = np.concatenate([[0.0], np.cumsum(benefit)])
        curve[1] = (totals[stop] - totals[first]) / (stop - first)
    # Overlapping means of a few patients could be subtracted from each other.
    return curve if pooled == 1 else curve.round(_POOLED_DECIMALS)
