"""The risk-based methods, computed from their definitions in Rekkas et al. (2023).

Stage one gives each patient `u`, their baseline risk on the scale of the link: the logit, or for a
time to event the complementary log-log. Stage two fits a curve in `u`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from htekit._arrays import Floats
from htekit.crosscheck._reference import Predictions, Reference, Sample, UnfittableError
from htekit.crosscheck._regression import Regression, combine, library, with_ones
from htekit.methods import Adaptive, Constant, RiskBased, Spline, Stratified, resolve

_KNOT_QUANTILES = {
    3: (0.1, 0.5, 0.9),
    4: (0.05, 0.35, 0.65, 0.95),
    5: (0.05, 0.275, 0.5, 0.725, 0.95),
    6: (0.05, 0.23, 0.41, 0.59, 0.77, 0.95),
    7: (0.025, 0.1833, 0.3417, 0.5, 0.6583, 0.8167, 0.975),
}
# Two predictors, or two AICs, that are this close differ only by rounding error.
_SAME_PREDICTOR, _SAME_AIC = 1e-8, 1e-6
_WILD_TERM = 1e4


@dataclass(frozen=True)
class _Curve:
    risks: Callable[[Floats], list[Floats]]
    """Gives the risk under control, the risk under treatment and the benefit at values of `u`."""
    table: Floats
    fits: list[Regression]
    predictors: Callable[[Floats], list[Floats]] = lambda at: []
    """Gives both arms' linear predictors, for a curve that has them."""

    @classmethod
    def of_predictors(
        cls,
        sample: Sample,
        predictors: Callable[[Floats], list[Floats]],
        table: Floats,
        fits: list[Regression],
    ) -> _Curve:
        return cls(lambda at: sample.risks(*predictors(at)), table, fits, predictors)

    def aic(self) -> float:
        return sum(fit.deviance + 2 * fit.parameters for fit in self.fits)


def risk_based(sample: Sample, method: RiskBased) -> Reference:
    sample.require_fittable()
    name = method.risk_model or ("adjusted" if sample.published is None else "published")
    risk = _risk_model(sample, name)
    coef = None if risk is None else _with_ties(risk.coef, sample.x)

    def baseline(x: Floats, published: Floats | None) -> Floats:
        return np.asarray(published) if coef is None else combine(with_ones(x), coef)

    u = baseline(sample.x, sample.published)
    calibrated = risk if name == "adjusted" and risk and not risk.firth else None
    shapes = map(resolve, method.candidates) if isinstance(method, Adaptive) else [method]
    curves = {}
    for shape in shapes:
        if isinstance(shape, Stratified):
            curves[shape.name] = _stratified(sample, u, shape.strata)
        elif isinstance(shape, Constant):
            curves[shape.name] = _constant(sample, u, calibrated)
        else:
            curves[shape.name] = _by_arm(sample, u, _knots(sample, u, shape))
    lowest = min(curve.aic() for curve in curves.values())
    chosen = next(name for name, curve in curves.items() if curve.aic() <= lowest + _SAME_AIC)
    curve, factor, shifts = curves[chosen], None, []
    if method.shrink and risk:
        factor = _shrinkage(sample, risk, name)
        predictors = curve.predictors(u.mean() + factor * (u - u.mean()))
        ones = np.ones((len(u), 1))
        shifts = [sample.regress(ones, sample.z == arm, predictors[arm]) for arm in (0, 1)]

    def predict(x: Floats, published: Floats | None) -> Predictions:
        at = baseline(x, published)
        if factor is None:
            control, treated, benefit = curve.risks(at)
        else:
            at = u.mean() + factor * (at - u.mean())
            pairs = zip(curve.predictors(at), shifts, strict=True)
            control, treated, benefit = sample.risks(*(each + fit.coef[0] for each, fit in pairs))
        return Predictions(control, treated, benefit, at)

    stage_one = [] if risk is None else [risk]
    return Reference(
        predict=predict,
        table=np.vstack([*(fit.table for fit in stage_one), curve.table]),
        fits=stage_one + curve.fits + shifts,
        aic=curve.aic() if curve.fits else None,
        selected=chosen if isinstance(method, Adaptive) else None,
        tests={
            "interaction_p": lambda: _heterogeneity(sample, u, _knots(sample, u, method)),
            "trend_p": lambda: _trend(sample, u),
        },
        shrinkage=factor,
    )


def _shrinkage(sample: Sample, risk: Regression, name: str) -> float:
    """One minus the covariates' degrees of freedom over their likelihood ratio, and at least 0."""
    design = with_ones(sample.z) if name == "adjusted" else np.ones((len(sample.z), 1))
    rows = sample.z == 0 if name == "control" else ...
    null = sample.regress(design, rows, arm=1 if name == "adjusted" else None)
    degrees, ratio = risk.parameters - null.parameters, null.deviance - risk.deviance
    return 1 - degrees / ratio if ratio > degrees > 0 else 0.0


def _risk_model(sample: Sample, name: str) -> Regression | None:
    x, y, z = sample[:3]
    match name:
        case "adjusted":
            fit = sample.regress(with_ones(x, z), arm=x.shape[1] + 1)
            if not fit.kept[-1]:
                raise UnfittableError
            return fit
        case "blinded":
            return sample.regress(with_ones(x))
        case "control":
            if np.ptp(y[z == 0]) == 0:
                raise UnfittableError
            return sample.regress(with_ones(sample.without_sparse), z == 0)
    return None


def _with_ties(coef: Floats, x: Floats) -> Floats:
    """Adjust the intercept and slopes so that equal risks stay tied despite rounding error."""
    max_abs = np.abs(with_ones(x)).max(axis=0)
    tied = coef[: len(max_abs)].copy()
    for j in range(1, len(tied)):
        candidates = np.copysign([0, *tied[1:j]], tied[j])
        close = np.abs(candidates - tied[j]) * max(max_abs[j], 1) < _SAME_PREDICTOR
        tied[j] = next(iter(candidates[close]), tied[j])
    # Multiples of a power of two add up exactly.
    return np.where(max_abs < 100, np.round(tied * 2**44) / 2**44, tied)


def _stratified(sample: Sample, u: Floats, count: int) -> _Curve:
    cuts = np.quantile(u, np.arange(1, count) / count)

    def groups() -> NDArray[np.bool_]:
        """Which patients are in each arm and stratum."""
        in_stratum = np.searchsorted(cuts, u) == np.arange(len(cuts) + 1)[:, None]
        return np.array([in_stratum & (sample.z == arm) for arm in (0, 1)])

    while not (has_both := groups().any(axis=2).all(axis=0)).all():
        cuts = np.delete(cuts, max(np.flatnonzero(~has_both)[-1] - 1, 0))
    table = np.array([sample.observed_risk(rows) for arm in groups() for rows in arm])
    rates = table[:, 0].reshape(2, -1)
    levels = np.vstack([rates, rates[0] - rates[1]])
    return _Curve(lambda at: list(levels[:, np.searchsorted(cuts, at)]), table, [])


def _constant(sample: Sample, u: Floats, calibrated: Regression | None) -> _Curve:
    if calibrated is None:
        fit = sample.regress(with_ones(sample.z, u), arm=1)
        (intercept, shift, slope), table = fit.coef, fit.table
    else:
        fit = sample.regress(sample.z[:, None], offset=u)
        intercept, shift, slope = 0, fit.coef[0], 1
        # The standard error is the risk model's, which does not take `u` as known.
        table = np.array([[shift, calibrated.table[-1, 1]]])
    return _Curve.of_predictors(
        sample, lambda at: [intercept + slope * at, intercept + shift + slope * at], table, [fit]
    )


def _knots(sample: Sample, u: Floats, method: object) -> Floats:
    """A method's knots: in a real trial, the most at which no term of either arm's fit is wild."""
    for count in range(method.knots if isinstance(method, Spline) else 0, 2, -1):
        knots = _knots_at_quantiles(u, count)
        if not sample.is_real or not len(knots):
            return knots
        highest = _spline(u.max(keepdims=True), knots)[0, 1:]
        fits = _by_arm(sample, u, knots).fits
        if all(np.abs(fit.coef[2:] * highest).max() <= _WILD_TERM for fit in fits):
            return knots
    return u[:0]


def _knots_at_quantiles(u: Floats, count: int) -> Floats:
    knots = np.unique(np.quantile(u, _KNOT_QUANTILES[count]))
    return knots if len(knots) >= 3 else knots[:0]


def _spline(u: Floats, knots: Floats) -> Floats:
    """The basis of a restricted cubic spline, in Harrell's truncated power form."""
    columns = [u]
    for knot in knots[:-2]:
        cubes = [np.maximum(u - knot_at, 0) ** 3 for knot_at in (knot, knots[-2], knots[-1])]
        share = (knots[-1] - knot) / (knots[-1] - knots[-2])
        columns.append((cubes[0] - share * cubes[1] + (share - 1) * cubes[2]) / np.ptp(knots) ** 2)
    return np.column_stack(columns)


def _by_arm(sample: Sample, u: Floats, knots: Floats) -> _Curve:
    design = with_ones(_spline(u, knots))
    fits = [_in_arm(sample, design, sample.z == arm) for arm in (0, 1)]

    def predictors(at: Floats) -> list[Floats]:
        return [combine(with_ones(_spline(at, knots)), fit.coef) for fit in fits]

    return _Curve.of_predictors(sample, predictors, np.vstack([fit.table for fit in fits]), fits)


def _in_arm(sample: Sample, design: Floats, rows: NDArray[np.bool_]) -> Regression:
    """One arm's curve. Without events, a partial likelihood is empty and `u` takes the slope 1."""
    fit = sample.regress(design, rows)
    if sample.follow_up is None or sample.y[rows].any():
        return fit
    coef, kept = fit.coef.copy(), fit.kept.copy()
    coef[:2], kept[1] = (sample.regress(design[:, :1], rows, design[:, 1]).coef[0], 1), True
    return replace(fit, coef=coef, kept=kept, covariance=fit.covariance * np.nan)


def _heterogeneity(sample: Sample, u: Floats, knots: Floats) -> float | None:
    """The likelihood-ratio test of a curve for each arm against one curve and a constant effect."""
    apart = _by_arm(sample, u, knots).fits
    together = sample.regress(with_ones(sample.z, _spline(u, knots)), arm=1)
    return _likelihood_ratio(apart, together)


def _trend(sample: Sample, u: Floats) -> float | None:
    """The test of treatment times `u`, beside a spline with four knots that the arms share."""
    shared = with_ones(sample.z, _spline(u, _knots_at_quantiles(u, 4)))
    with_product = sample.regress(np.column_stack([shared, sample.z * u]), arm=1)
    return _likelihood_ratio([with_product], sample.regress(shared, arm=1))


def _likelihood_ratio(larger: list[Regression], smaller: Regression) -> float | None:
    degrees = sum(fit.parameters for fit in larger) - smaller.parameters
    ratio = max(smaller.deviance - sum(fit.deviance for fit in larger), 0)
    return float(library("scipy.special").chdtrc(degrees, ratio)) if degrees > 0 else None
