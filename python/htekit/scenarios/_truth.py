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


def truth(frame: pl.DataFrame, resampled: Trial | Values | None = None) -> pl.DataFrame:
    """41 rows for each scenario, at quantiles from 0.005 to 0.995.

    `baseline_risk` is that quantile of the risk under control, `benefit` the mean true benefit of
    patients at that risk, and `benefit_quantile` the same quantile of true benefit itself.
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
    at_risk = benefit[ranks]
    if any(covariate["interaction"] for covariate in parameters["covariates"]):
        # Patients at one risk differ in benefit: average over the neighbours and all their ties.
        reach = np.minimum(len(risk) // (2 * _STEPS), np.minimum(ranks, len(risk) - 1 - ranks))
        first = np.searchsorted(risk, risk[ranks - reach], side="left")
        stop = np.searchsorted(risk, risk[ranks + reach], side="right")
        totals = np.concatenate([[0.0], np.cumsum(benefit)])
        at_risk = (totals[stop] - totals[first]) / (stop - first)
    return np.array([risk[ranks], at_risk, np.sort(benefit)[ranks]])
