"""Solves for the coefficients that give an event rate, a c-statistic, an effect and a shape.

Targets are met in the expected population. Every solved number is rounded to six digits, so that
a study has the same scenarios, and so the same trials, on every processor.
"""

from __future__ import annotations

import math
from typing import cast

import numpy as np

from htekit import _core, _records
from htekit.errors import InputError
from htekit.scenarios._checks import checked_patients
from htekit.scenarios._covariates import CovariateSet
from htekit.scenarios._frame import DISTRIBUTION, SCALARS, Row

# For each link, the option that gives the effect of treatment.
RATIOS = {"logit": "odds_ratio", "cloglog": "hazard_ratio"}
# For each shape, the linear and the quadratic coefficient of the log of that ratio, as a function
# of a patient's linear predictor less that of the event rate. They are those of Rekkas et al. at an
# event rate of 0.2 and a c-statistic of 0.75.
_TERMS = {
    "constant": (0.0, 0.0),
    "linear-moderate": (-0.05, 0.0),
    "linear-strong": (-0.2, 0.0),
    "quadratic-moderate": (-0.09, -0.013),
    "quadratic-strong": (-0.37, -0.052),
    "non-monotonic": (0.28, 0.12),
}
SHAPES = tuple(_TERMS)
"""How the odds ratio, or the hazard ratio, may change with baseline risk."""

_BASE_RATIO = 0.8
_DIGITS = 6


class Patients:
    """The expected population of some covariates."""

    def __init__(self, covariate_set: CovariateSet, correlation: object) -> None:
        self.covariates = covariate_set.covariates
        distribution = checked_patients(
            {
                "covariates": self.covariates,
                "correlation": correlation,
                "resampled_checksum": covariate_set.rows_checksum,
            }
        )
        self.shared = {name: distribution[name] for name in DISTRIBUTION if name in distribution}
        # The scalar parameters have no effect on the covariates, so they are left at 0.
        scenario = cast(_records.Scenario, dict.fromkeys(SCALARS, 0) | distribution)
        self.x = _core.scenarios.expected(scenario, covariate_set.rows, seed=0)["x"]
        self.predictor = self.x @ [covariate["coef"] for covariate in self.covariates]
        self.products = self.x @ [covariate["interaction"] for covariate in self.covariates]


class Baseline:
    """The control arm's model. `choices` has `event_rate` or `intercept`, and `auc` or `slope`."""

    def __init__(self, patients: Patients, choices: Row, link: str) -> None:
        self._targets, self._ratio = _core.scenarios.Targets(link), RATIOS[link]
        rate, slope = choices.get("event_rate"), choices.get("slope")
        if slope is None:
            slope = self._targets.scale_for_auc(
                patients.predictor, choices["event_rate"], choices["auc"]
            )
        coefs = [slope * covariate["coef"] for covariate in patients.covariates]
        if slope != 1:
            coefs = [float(f"{coef:.{_DIGITS}g}") for coef in coefs]
        predictor = patients.x @ coefs
        if rate is None:
            intercept = choices["intercept"]
        else:
            intercept = round(self._targets.shift_for_rate(predictor, rate), _DIGITS)
        self._linear = predictor + intercept
        self._products = patients.products
        self._rate = rate or self._targets.event_rate(self._linear)
        self.parameters = patients.shared | {
            "intercept": intercept,
            "covariates": [
                covariate | {"coef": coef}
                for covariate, coef in zip(patients.covariates, coefs, strict=True)
            ],
        }

    def auc(self) -> float:
        return self._targets.auc(self._linear)

    def effect(self, choices: Row) -> Row:
        """The treated arm's parameters, from `g0` or the ratio, and `shape` or the others."""
        curve = {"g1": 1.0, "g2": 0.0, "center": 0.0}
        curve |= {name: choices[name] for name in ("g0", *curve) if name in choices}
        if "g0" in curve:
            return curve
        log_ratio = math.log(choices[self._ratio])
        treated_rate = self._targets.event_rate(self._linear + log_ratio)
        if not all(1e-9 < rate < 1 - 1e-9 for rate in (self._rate, treated_rate)):
            raise InputError(
                f"the coefficients give an event rate of {self._rate:.3g}, which no treatment "
                "can act on; change the intercept, or give event_rate in its place."
            )
        if choices.get("shape", "constant") != "constant":
            curve = self._shaped(choices["shape"], log_ratio)
        if (curve["g1"], curve["g2"]) == (1, 0) and not self._products.any():
            return curve | {"g0": log_ratio + curve["center"]}
        distance = self._linear - curve["center"]
        rest = distance * (curve["g1"] + curve["g2"] * distance) + self._products
        return curve | {"g0": round(self._targets.shift_for_rate(rest, treated_rate), _DIGITS)}

    def _shaped(self, shape: str, log_ratio: float) -> Row:
        linear, quadratic = _TERMS[shape]
        if shape == "non-monotonic":
            # Benefit must turn within the range of these patients. So the curve is scaled to the
            # standard deviation of their linear predictors, and is steeper for a stronger effect.
            sd = float(np.std(self._linear))
            if sd < 1e-6:
                raise InputError(
                    "every patient has the same risk, so benefit cannot be non-monotonic in it; "
                    "give an auc, or another shape."
                )
            strength = math.sqrt(max(1.0, log_ratio / math.log(_BASE_RATIO)))
            linear, quadratic = strength * linear / sd, strength * quadratic / sd**2
        curve = {
            "g1": 1 + linear,
            "g2": quadratic,
            "center": self._targets.linear_predictor(self._rate),
        }
        return {name: round(value, _DIGITS) for name, value in curve.items()}
