"""One Cox regression with Efron's ties, fitted without any help from htekit's core.

The partial likelihood is written out here, since statsmodels has neither the competing events of
Fine and Gray (1999), nor Firth's penalty, nor Efron's baseline hazard. Wherever it does apply,
statsmodels' `PHReg` takes over from the maximum found here, and its results are the ones compared.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from htekit._arrays import Floats
from htekit.crosscheck._check import NotCheckedError
from htekit.crosscheck._follow_up import FollowUp
from htekit.crosscheck._regression import (
    FLAT_CONDITION,
    SATURATED,
    Regression,
    is_separated,
    library,
    orthogonal,
    single_peak,
)

# The imaginary part of f(x + ih) / h is the derivative of f, with no loss of digits.
_COMPLEX_STEP = 1e-30
# Where linear predictors span more than this, the core may take Firth's penalty to avoid overflow.
_WIDEST_SPAN = 300


class _Stratum:
    """Patients who share a baseline hazard, in the order of their times."""

    def __init__(self, follow_up: FollowUp, rows: Any) -> None:
        self.rows = rows[np.argsort(follow_up.time[rows], kind="stable")]
        self.follow_up = own = follow_up[self.rows]
        self.events = np.flatnonzero(own.event)
        self._followed = own.chance_of_follow_up()
        self._start = np.searchsorted(own.time, own.time)
        _, self._tie_start, self._tie, sizes = np.unique(
            own.time[self.events], return_index=True, return_inverse=True, return_counts=True
        )
        rank = np.arange(len(self.events)) - self._tie_start[self._tie]
        self._efron_share = (rank / sizes[self._tie])[:, None]

    @property
    def informative(self) -> Any:
        """The rows that are at risk at any event."""
        own = self.follow_up
        first = own.time[self.events].min(initial=np.inf)
        return self.rows[(own.time >= first) | ((own.competing == 1) & np.isfinite(first))]

    def _at_risk(self, values: Any, patients: Any) -> Any:
        """Sums of the columns of `values` over those at risk at the times of `patients`."""
        later = np.cumsum(values[::-1], axis=0)[::-1]
        # A patient with a competing event stays at risk, as likely as follow-up would have lasted.
        kept = values * (self.follow_up.competing / self._followed)[:, None]
        earlier = np.cumsum(np.vstack([np.zeros_like(kept[:1]), kept]), axis=0)
        start = self._start[patients]
        return later[start] + self._followed[start, None] * earlier[start]

    def _efron_sums(self, values: Any) -> Any:
        tied = np.add.reduceat(values[self.events], self._tie_start, axis=0)[self._tie]
        return self._at_risk(values, self.events) - self._efron_share * tied

    def log_sums(self, eta: Floats) -> Floats:
        """For each event, the logarithm of its denominator in the partial likelihood."""
        own = eta[self.rows, None]
        logs: Floats = np.log(self._efron_sums(np.exp(own - own.max())))[:, 0] + own.max()
        return logs

    def means(self, eta: Any, values: Floats) -> Any:
        """For each event, the means of `values` among those at risk, weighted by their hazards."""
        hazards = np.exp(eta[self.rows, None] - eta[self.rows].real.max())
        return self._efron_sums(hazards * values[self.rows]) / self._efron_sums(hazards)

    def log_baseline(self, eta: Floats) -> float:
        """The log of the cumulative hazard. Without events, half of one comes at the last time."""
        if len(self.events):
            return float(np.logaddexp.reduce(-self.log_sums(eta)))
        own = eta[self.rows, None]
        return float(np.log(0.5 / self._at_risk(np.exp(own - own.max()), [-1]).item()) - own.max())

    def contrasts(self, basis: Floats) -> Floats:
        """Differences of rows. If all are positive in one direction, there is no maximum."""
        own, x, events = self.follow_up, basis[self.rows], self.events
        steps = x[events[:-1]] - x[events[1:]]
        last_event = np.searchsorted(own.time[events], own.time, side="right") - 1
        last_event[own.competing == 1] = len(events) - 1
        others = (own.event == 0) & (last_event >= 0)
        tied = np.diff(own.time[events]) == 0
        return np.vstack([steps, -steps[tied], x[events[last_event[others]]] - x[others]])


class _Likelihood:
    def __init__(self, basis: Floats, offset: Floats, strata: Sequence[_Stratum]) -> None:
        self.basis, self.offset = basis, offset
        self.strata = [stratum for stratum in strata if len(stratum.events)]

    def eta(self, coef: Floats) -> Floats:
        return self.basis @ coef + self.offset

    def value(self, coef: Floats) -> float:
        eta = self.eta(coef)
        return float(sum((eta[s.rows[s.events]] - s.log_sums(eta)).sum() for s in self.strata))

    def score(self, coef: Floats) -> Floats:
        eta, x = self.eta(coef), self.basis
        parts = ((x[s.rows[s.events]] - s.means(eta, x)).sum(axis=0) for s in self.strata)
        return sum(parts, np.zeros(len(coef)))

    def information(self, coef: Floats) -> Floats:
        eta, x, total = self.eta(coef), self.basis, np.zeros((len(coef), len(coef)))
        for stratum in self.strata:
            means = stratum.means(eta, x)
            total -= means.T @ means
            for j, column in enumerate(x.T):
                total[j] += stratum.means(eta, x * column[:, None]).sum(axis=0)
        return total

    def penalized(self, coef: Floats) -> tuple[float, Floats]:
        """The log-likelihood plus half the log determinant of the information, and its gradient."""
        root = np.linalg.cholesky(self.information(coef))
        # In these columns the information is the identity, so the derivative of its log
        # determinant is that of its trace.
        white = np.linalg.solve(root, self.basis.T).T
        values = np.column_stack([(white**2).sum(axis=1), white])
        gradient = self.score(coef)
        for j, column in enumerate(self.basis.T):
            for stratum in self.strata:
                means = stratum.means(self.eta(coef) + 1j * _COMPLEX_STEP * column, values)
                trace = means[:, 0].sum() - (means[:, 1:] ** 2).sum()
                gradient[j] += trace.imag / _COMPLEX_STEP / 2
        return self.value(coef) + np.log(root.diagonal()).sum(), gradient


def regress(
    design: Floats,
    follow_up: FollowUp,
    offset: Floats | None,
    baselines: Sequence[int],
    *,
    search: bool,
) -> Regression:
    """Fit with a baseline hazard for each distinct row of the columns `baselines`.

    Those columns, which are the intercept and perhaps the arm, get the coefficients that give each
    baseline's log cumulative hazard at the horizon, and no standard errors.
    """
    patterns, stratum_of = np.unique(design[:, baselines], axis=0, return_inverse=True)
    stratum_of = stratum_of.ravel()  # NumPy 2.0.0 alone gives it as a column.
    strata = [_Stratum(follow_up, np.flatnonzero(stratum_of == k)) for k in range(len(patterns))]
    slopes = np.setdiff1d(np.arange(design.shape[1]), baselines)
    basis, to_design, is_kept = _orthogonal_within(design[:, slopes], strata, stratum_of)
    likelihood = _Likelihood(basis, np.zeros(len(design)) if offset is None else offset, strata)

    with np.errstate(all="ignore"):
        coef = _maximum_likelihood(likelihood)
        is_doubtful = coef is None or np.ptp(basis @ coef) > SATURATED
        firth = is_doubtful and is_separated(
            np.vstack([stratum.contrasts(basis) for stratum in likelihood.strata])
        )
        if firth:
            start = np.zeros(basis.shape[1])
            coef = single_peak(partial(_climb, likelihood), start, search=search)
        elif coef is None:
            raise NotCheckedError(
                "Newton's method does not converge on these nearly separated data"
            )
        elif np.ptp(basis @ coef) > _WIDEST_SPAN:
            raise NotCheckedError("the maximum is so far out that hazard ratios nearly overflow")
    value, information = likelihood.value(coef), likelihood.information(coef)
    flat = bool(len(coef) and np.linalg.cond(information) > FLAT_CONDITION**2)
    covariance = np.linalg.pinv(information, rtol=0)
    if len(coef) and not (firth or flat or follow_up.competing.any()):
        coef, covariance, value = _statsmodels(likelihood, follow_up, stratum_of, coef)

    whole, kept = np.zeros(design.shape[1]), np.ones(design.shape[1], dtype=bool)
    whole[slopes], kept[slopes] = to_design @ coef, is_kept
    eta = design @ whole + likelihood.offset
    whole[baselines] = np.linalg.lstsq(patterns, [s.log_baseline(eta) for s in strata])[0]
    errors = np.full((len(whole), len(whole)), np.nan)
    errors[np.ix_(slopes, slopes)] = to_design @ covariance @ to_design.T
    lacks_events = len(likelihood.strata) < len(strata)
    return Regression(whole, errors, kept, -2 * value, firth or lacks_events, flat)


def _orthogonal_within(
    x: Floats, strata: Sequence[_Stratum], stratum_of: Any
) -> tuple[Floats, Floats, Any]:
    """As `orthogonal`, judging each column within strata, by the patients who are ever at risk."""
    rows = np.concatenate([stratum.informative for stratum in strata])
    if not len(rows):
        return np.zeros((len(x), 0)), np.zeros((x.shape[1], 0)), np.zeros(x.shape[1], dtype=bool)
    indicators = stratum_of[rows, None] == np.unique(stratum_of[rows])
    count = indicators.shape[1]
    found, to_design, kept = orthogonal(np.column_stack([indicators, x[rows]]))
    basis = np.zeros((len(x), found.shape[1] - count))
    basis[rows] = found[:, count:]
    return basis, to_design[count:, count:], kept[count:]


def _maximum_likelihood(likelihood: _Likelihood) -> Floats | None:
    """Newton's method from zero, with step halving; None where it does not converge."""
    coef = np.zeros(likelihood.basis.shape[1])
    with suppress(np.linalg.LinAlgError):
        for _ in range(30):
            step = np.linalg.solve(likelihood.information(coef), likelihood.score(coef))
            if np.abs(step).max(initial=0) < 1e-10:
                return coef + step
            floor = likelihood.value(coef) - 1e-8
            trials = (coef + step / 2**halvings for halvings in range(40))
            coef = next((each for each in trials if floor <= likelihood.value(each) <= 0), coef)
    return None


def _climb(likelihood: _Likelihood, start: Floats) -> Floats | None:
    """The peak of Firth's penalised likelihood that is reached from `start`, if any is."""

    def loss(coef: Floats) -> tuple[float, Floats]:
        with suppress(np.linalg.LinAlgError):
            value, gradient = likelihood.penalized(coef)
            if np.isfinite(value) and np.isfinite(gradient).all():
                return -value, -gradient
        return np.inf, np.ones(len(coef))

    optimize = library("scipy.optimize")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        near = optimize.minimize(loss, start, jac=True, method="BFGS").x
    # The gradient locates the peak to twice as many digits as the value does.
    peak = optimize.root(lambda coef: loss(coef)[1], near, tol=1e-12)
    return np.asarray(peak.x) if np.abs(peak.fun).max() < 1e-9 else None


def _statsmodels(
    likelihood: _Likelihood, follow_up: FollowUp, strata: Any, start: Floats
) -> tuple[Floats, Floats, float]:
    """The coefficients, covariance and log-likelihood of `PHReg`, which cannot halve its steps."""
    model = library("statsmodels.duration.hazard_regression").PHReg(
        follow_up.time,
        likelihood.basis,
        status=follow_up.event,
        strata=strata,
        offset=likelihood.offset,
        ties="efron",
    )
    with warnings.catch_warnings(), np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        warnings.simplefilter("ignore")
        result = model.fit(start_params=start, method="newton", tol=1e-9, maxiter=30)
        if np.abs(result.cov_params() @ model.score(result.params)).max() < 1e-9:
            return result.params, result.cov_params(), model.loglike(result.params)
    raise NotCheckedError("statsmodels does not converge on these nearly separated data")
