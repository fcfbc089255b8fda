"""The data that the cross-check fits a method to, and the reference result that it finds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from htekit._arrays import Floats
from htekit.crosscheck import _cox
from htekit.crosscheck._check import Difference, NotCheckedError, exact, numeric
from htekit.crosscheck._follow_up import FollowUp
from htekit.crosscheck._regression import Regression, expit, regress

FLAT = "the data are so nearly separated that the likelihood is flat to rounding error"
# Near 1, a p-value moves by the square root of the rounding error in two deviances.
_P_VALUE = 1e-6


class UnfittableError(Exception):
    """No method of this kind can be fitted to these patients."""


class Sample(NamedTuple):
    """A trial's covariates, outcomes and arms."""

    x: Floats
    y: Floats
    z: Floats
    terms: Mapping[str, range]
    """Each covariate's columns."""
    published: Floats | None = None
    """A published risk score on the scale of the link, if the trial has one."""
    sparse: Sequence[int] = ()
    """The columns that get no coefficient of a single arm, since too few patients differ."""
    is_real: bool = False
    """Whether it is a real trial, in which a spline with wild coefficients loses knots."""
    search_peaks: bool = False
    """Whether each Firth fit looks for a second peak, which takes many more fits."""
    follow_up: FollowUp | None = None
    """The times, where the outcome is a time to event."""

    def regress(
        self,
        design: Floats,
        rows: Any = ...,
        offset: Floats | None = None,
        *,
        arm: int | None = None,
    ) -> Regression:
        """Regress the outcomes on `design`, in all rows or in those selected.

        In a Cox regression, baseline hazards replace the first column, and the column `arm`.
        """
        offset, search = None if offset is None else offset[rows], self.search_peaks
        if self.follow_up is None:
            return regress(design[rows], self.y[rows], offset, search=search)
        baselines = [0, arm] if arm else [0]
        return _cox.regress(design[rows], self.follow_up[rows], offset, baselines, search=search)

    def risks(self, control: Floats, treated: Floats) -> list[Floats]:
        """Both risks from their linear predictors, and the benefit."""
        if self.follow_up is not None:
            risks = [-np.expm1(-np.exp(np.clip(each, -700, 700))) for each in (control, treated)]
            return [*risks, risks[0] - risks[1]]
        # This form of the benefit is accurate at risks near 1. The core ties the benefits of risks
        # below 1e-152, and ties change the metrics.
        a, b = np.maximum(control, -350), np.maximum(treated, -350)
        return [expit(control), expit(treated), expit(a) * expit(-b) - expit(b) * expit(-a)]

    def values(self, rows: Any) -> Floats:
        """A value for each of a group. Their mean, and its variance, are those of its risk."""
        return self.y[rows] if self.follow_up is None else self.follow_up[rows].pseudo_outcomes()

    def observed_risk(self, rows: Any) -> tuple[float, float]:
        """A group's risk and its standard error, which at a risk of 1 is 0 but for rounding."""
        values = self.values(rows)
        return values.mean(), np.round(values.std(), 14) / np.sqrt(len(values))

    @property
    def weights(self) -> Floats:
        """Each patient's weight in a logistic fit, which makes up for the censored in their arm."""
        weights = np.ones(len(self.y))
        if self.follow_up is not None:
            for rows in (self.z == 0, self.z == 1):
                weights[rows] = self.follow_up[rows].weights()
        return weights

    @property
    def without_sparse(self) -> Floats:
        """The covariates with zeros in the sparse columns."""
        x = self.x.copy()
        x[:, list(self.sparse)] = 0
        return x

    def require_fittable(self) -> None:
        if self.z.min() == self.z.max() or self.y.min() == self.y.max():
            raise UnfittableError


class Predictions(NamedTuple):
    control: Floats
    treated: Floats
    benefit: Floats
    u: Floats | None = None
    """The risk model's linear predictor, where there is one."""


@dataclass(frozen=True, kw_only=True)
class Reference:
    predict: Callable[[Floats, Floats | None], Predictions]
    """Predicts from covariates, and from a published risk score if there is one."""
    table: Floats | None = None
    """Estimates and standard errors, in the order of a model's `coefficients`."""
    fits: Sequence[Regression] = ()
    aic: float | None = None
    selected: str | None = None
    tests: Mapping[str, Callable[[], float | None]] = field(default_factory=dict)
    """Computes each test of heterogeneity, which takes fits of its own."""
    shrinkage: float | None = None
    kept: list[str] | None = None
    conditions: list[Difference] = field(default_factory=list)
    """How far a penalised fit is from meeting its optimality conditions."""

    @property
    def status(self) -> str:
        return "firth" if any(fit.firth for fit in self.fits) else "ok"

    @property
    def flat(self) -> bool:
        return any(fit.flat for fit in self.fits)

    @property
    def tolerance(self) -> float:
        """The tolerance for the fit. Firth's equations and a flat likelihood converge less far."""
        return 1e-6 if self.flat or self.status == "firth" else 1e-8

    def compare_tests(self, found: Mapping[str, float | None]) -> Iterator[Difference]:
        for name in (name for name in found if name in self.tests):
            try:
                yield numeric(name, found[name], self.tests[name](), _P_VALUE)
            except NotCheckedError as reason:
                yield Difference(name, not_checked=str(reason))


def compare_fit(
    sample: Sample,
    status: str,
    fit: Callable[[Sample], Reference],
    compare: Callable[[Reference], Iterable[Difference]],
) -> list[Difference]:
    """Fit the reference, and compare with it a method's `status` and then its other results."""
    try:
        expected = fit(sample)
    except UnfittableError:
        return [exact("status", status, "failed")]
    except NotCheckedError as reason:
        return [Difference("the fit", not_checked=str(reason))]
    found = [exact("status", status, expected.status)]
    if status != "failed":
        found += [*expected.conditions, *compare(expected)]
    # Two correct searches can end on different peaks of Firth's penalised likelihood.
    if status == expected.status and not sample.search_peaks and any(d.disagrees for d in found):
        return compare_fit(sample._replace(search_peaks=True), status, fit, compare)
    return found
