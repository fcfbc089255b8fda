"""The effect models, computed from their definitions in van Klaveren et al. (2019)."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from htekit._arrays import Floats
from htekit.crosscheck._check import Difference
from htekit.crosscheck._own_methods import averaged, overall
from htekit.crosscheck._reference import Predictions, Reference, Sample, UnfittableError
from htekit.crosscheck._regression import Regression, combine, expit, with_ones
from htekit.methods import Averaged, Backward, Method, Overall, Penalized, Prespecified

# Each main effect and product, by its name, with its columns in the whole design.
_Terms: TypeAlias = Mapping[str, list[int]]
_OPTIMALITY = 1e-7


def unpenalized(sample: Sample, method: Method) -> Reference:
    """Fit `prespecified`, `interactions` or `backward`; or `overall` or `averaged`."""
    if isinstance(method, Overall | Averaged):
        return overall(sample) if isinstance(method, Overall) else averaged(sample)
    sample.require_fittable()
    design, terms = _design(sample), _terms(sample)
    if isinstance(method, Prespecified):
        wanted = [*sample.terms, *map(_product, method.products)]
        terms = {name: columns for name, columns in terms.items() if name in wanted}
    while True:
        # Treatment comes before the covariates, so that it is never the one that is aliased.
        order = [0, sample.x.shape[1] + 1, *(j for columns in terms.values() for j in columns)]
        fit = sample.regress(design[:, order], arm=1)
        positions = {name: [order.index(j) for j in columns] for name, columns in terms.items()}
        weakest = _weakest(fit, positions) if isinstance(method, Backward) else None
        if weakest is None:
            break
        del terms[weakest]
    table = np.tile([0, np.nan], (design.shape[1], 1))
    table[order] = fit.table
    return Reference(
        predict=_predictor(sample, np.nan_to_num(table[:, 0])),
        table=table,
        fits=[fit],
        aic=fit.deviance + 2 * fit.parameters,
        kept=[name for name in terms if fit.kept[positions[name]].any()],
    )


def require_penalizable(sample: Sample, method: Penalized) -> None:
    """Refuse a sample too small to cross-validate, or one that the unpenalised columns separate."""
    sample.require_fittable()
    known = sample.weights > 0
    if known.sum() < method.folds or not 2 <= sample.y.sum() <= known.sum() - 2:
        raise UnfittableError
    free = _design(sample)[:, np.r_[True, _factors(sample, method) == 0]]
    if sample._replace(follow_up=None).regress(free, known).firth:
        raise UnfittableError


def _factors(sample: Sample, method: Penalized) -> Floats:
    """The penalty factor of each covariate's column, of treatment, and of each product."""
    p = sample.x.shape[1]
    penalized = [method.unpenalized != "main_effects", method.unpenalized == "nothing", True]
    return np.repeat(penalized, [p, 1, p]).astype(float)


def penalized(sample: Sample, method: Penalized, coef: Floats, penalty: float) -> Reference:
    """Test whether `coef` is the optimum at `penalty`, by the Karush-Kuhn-Tucker conditions.

    The objective is convex, so the conditions are a proof, and no second fit is needed. The fit is
    logistic for a time to event too, with weights that make up for the censored patients.
    """
    design, factors = _design(sample), _factors(sample, method)
    penalties = penalty * factors / factors.mean()

    shares = sample.weights / sample.weights.sum()
    residuals = shares * (sample.y - expit(combine(design, coef)))
    centred = design[:, 1:] - shares @ design[:, 1:]
    varies = np.ptp(centred[shares > 0], axis=0) > 0
    sd = np.where(varies, np.sqrt(shares @ centred**2), 1)
    slopes = coef[1:] * sd
    gradient = residuals @ centred / sd
    gradient -= penalties * (1 - method.alpha) * slopes
    threshold = penalties * method.alpha
    excess = np.where(
        slopes == 0, np.abs(gradient) - threshold, np.abs(gradient - threshold * np.sign(slopes))
    )
    worst = np.max([abs(residuals.sum()), *excess])
    return Reference(
        predict=_predictor(sample._replace(follow_up=None), coef),
        kept=[name for name, columns in _terms(sample).items() if coef[columns].any()],
        conditions=[Difference("optimality conditions", float(worst), _OPTIMALITY)],
    )


def _design(sample: Sample) -> Floats:
    """The intercept, the covariates, treatment, and the covariates' products with treatment."""
    return with_ones(sample.x, sample.z, sample.without_sparse * sample.z[:, None])


def _product(name: str) -> str:
    return f"treatment:{name}"


def _terms(sample: Sample) -> dict[str, list[int]]:
    terms, first = sample.terms.items(), sample.x.shape[1] + 2
    main = {name: [1 + j for j in columns] for name, columns in terms}
    return main | {_product(name): [first + j for j in columns] for name, columns in terms}


def _weakest(fit: Regression, positions: _Terms) -> str | None:
    """The term that backward selection drops next, if any, by Wald's approximation to the AIC."""

    def aic_change(name: str) -> float:
        kept = [position for position in positions[name] if fit.kept[position]]
        if not kept:
            return -np.inf
        coef, covariance = fit.coef[kept], fit.covariance[np.ix_(kept, kept)]
        return float(coef @ np.linalg.solve(covariance, coef)) - 2 * len(kept)

    weakest = min(
        (name for name in positions if _product(name) not in positions),
        key=aic_change,
        default=None,
    )
    return weakest if weakest is not None and aic_change(weakest) < 0 else None


def _predictor(sample: Sample, coef: Floats) -> Callable[[Floats, Floats | None], Predictions]:
    main, change = np.split(coef, 2)

    def predict(x: Floats, _published: Floats | None) -> Predictions:
        control, treated = sample.risks(
            *(combine(with_ones(x), arm) for arm in (main, main + change))
        )[:2]
        return Predictions(control, treated, control - treated)

    return predict
