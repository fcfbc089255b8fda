"""`overall` and `averaged`, computed in NumPy from their definitions."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

import numpy as np

from htekit._arrays import Floats
from htekit.crosscheck._check import NotCheckedError
from htekit.crosscheck._reference import Predictions, Reference, Sample
from htekit.crosscheck._regression import combine, expit, with_ones

_RISK_SPREADS = np.geomspace(0.1, 3.2, 11)
# Each departure from a constant odds ratio has a prior probability, and a prior SD when it is on.
_TREND, _BEND, _PRODUCTS = (0.5, 0.3), (0.5, 0.2), (0.1, 0.3)


def overall(sample: Sample) -> Reference:
    sample.require_fittable()
    table = np.array([sample.observed_risk(sample.z == arm) for arm in (0, 1)])

    def predict(x: Floats, _published: Floats | None) -> Predictions:
        control, treated = (np.full(len(x), risk) for risk in table[:, 0])
        return Predictions(control, treated, control - treated)

    return Reference(predict=predict, table=table)


def averaged(sample: Sample) -> Reference:
    sample.require_fittable()
    x, y, share = sample.x, sample.y, sample.z.mean()
    p = x.shape[1]
    centre, spread = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
    each = np.ones(p) / np.sqrt(max(p, 1))

    design = with_ones(sample.z - share, (x - centre) / spread)
    priors = [(1.0, np.r_[10, 10, size * each]) for size in _RISK_SPREADS]
    start = np.r_[np.log(y.mean() / (1 - y.mean())), np.zeros(p + 1)]
    first, weights = _average(design, y, priors, start)
    score = combine(design[:, 2:], first[2:])
    bend = _bend(score, expit(first[0] + score))

    def terms(patients: Floats, arm: Floats) -> Floats:
        standard, t = (patients - centre) / spread, arm - share
        u = combine(standard, first[2:])
        return with_ones(t, standard, t * u, t * bend(u), bend(u), t[:, None] * standard)

    main = np.r_[10, 10, np.sqrt(weights @ _RISK_SPREADS**2) * each]
    allowed = each * ~np.isin(np.arange(p), sample.sparse)
    switches = [((1 - chance, 0.0), (chance, sd)) for chance, sd in (_TREND, _BEND, _PRODUCTS)]
    priors = [
        (a * b * c, np.r_[main, trend, curve, curve / 2, products * allowed])
        for (a, trend), (b, curve), (c, products) in product(*switches)
    ]
    coef, _ = _average(terms(x, sample.z), y, priors, np.r_[first, np.zeros(p + 3)])

    def predict(patients: Floats, _published: Floats | None) -> Predictions:
        arms = (np.full(len(patients), arm) for arm in (0.0, 1.0))
        control, treated = (expit(combine(terms(patients, arm), coef)) for arm in arms)
        return Predictions(control, treated, control - treated)

    return Reference(predict=predict)


def _average(
    design: Floats, y: Floats, priors: list[tuple[float, Floats]], coef: Floats
) -> tuple[Floats, Floats]:
    """The averaged coefficients, and each prior's weight. A prior is a probability and SDs."""
    for _ in range(100):
        logits = design @ coef
        risks = expit(logits)
        information = design.T @ (design * (risks * (1 - risks))[:, None])
        target = design.T @ (y - risks) + information @ coef
        means, logs = [], []
        for probability, sds in priors:
            precision = np.eye(len(coef)) + np.outer(sds, sds) * information
            means.append(sds * np.linalg.solve(precision, sds * target))
            evidence = (means[-1] @ target - np.linalg.slogdet(precision)[1]) / 2
            logs.append(np.log(probability) + evidence)
        weights = np.exp(np.array(logs) - max(logs))
        weights /= weights.sum()
        step = weights @ np.array(means) - coef
        moves = np.abs(design @ step)
        coef = coef + step / max(1, (moves / np.maximum(4, np.abs(logits))).max())
        if moves.max() < 1e-4:
            return coef, weights
    raise NotCheckedError("the average did not converge")


def _bend(u: Floats, risks: Floats) -> Callable[[Floats], Floats]:
    """The three-knot spline term, less its regression on `u`, and as widely spread as `u`."""
    low, middle, high = np.quantile(u, [0.1, 0.5, 0.9])
    if min(middle - low, high - middle) < 1e-8:
        return np.zeros_like

    def cubic(values: Floats) -> Floats:
        a, b, c = (np.maximum(values - knot, 0) ** 3 for knot in (low, middle, high))
        term: Floats = a - (b * (high - low) - c * (middle - low)) / (high - middle)
        return term

    variances = risks * (1 - risks)
    line = np.poly1d(np.polyfit(u, cubic(u), 1, w=np.sqrt(variances)))
    wanted, before, left = (
        np.cov(values, aweights=variances) for values in (u, cubic(u), cubic(u) - line(u))
    )
    if left <= 1e-12 * before:
        return np.zeros_like
    return lambda values: np.sqrt(wanted / left) * (cubic(values) - line(values))
