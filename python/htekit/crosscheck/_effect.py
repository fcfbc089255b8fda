"""The effect models, by their definitions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from htekit._arrays import Floats
from htekit.crosscheck._check import Difference
from htekit.crosscheck._reference import Predictions, Reference, Sample
from htekit.crosscheck._regression import Regression, combine, expit, regress, with_ones
from htekit.methods import Backward, Method, Penalized, Prespecified

# Each main effect and product, by its name, with its columns in the whole design.
_Effects: TypeAlias = Mapping[str, list[int]]
_OPTIMALITY = 1e-7


def unpenalized(sample: Sample, method: Method) -> Reference:
    sample.require_fittable()
    design, effects = _design(sample), _effects(sample)
    if isinstance(method, Prespecified):
        wanted = [*sample.terms, *map(_product, method.products)]
        effects = {name: columns for name, columns in effects.items() if name in wanted}
    while True:
        # Treatment comes before the covariates, so that it is never the one that is aliased.
        order = [0, sample.x.shape[1] + 1, *(j for columns in effects.values() for j in columns)]
        fit = regress(design[:, order], sample.y)
        places = {name: [order.index(j) for j in columns] for name, columns in effects.items()}
        weakest = _weakest(fit, places) if isinstance(method, Backward) else None
        if weakest is None:
            break
        del effects[weakest]
    table = np.tile([0, np.nan], (design.shape[1], 1))
    table[order] = fit.table
    return Reference(
        predict=_predictor(np.nan_to_num(table[:, 0])),
        table=table,
        fits=[fit],
        aic=fit.deviance + 2 * fit.parameters,
        kept=[name for name in effects if fit.kept[places[name]].any()],
    )


def penalized(sample: Sample, method: Penalized, coef: Floats, penalty: float) -> Reference:
    """Takes `coef` as given. The objective is convex, so its optimality conditions prove them."""
    design, p = _design(sample), sample.x.shape[1]
    factors = np.ones(2 * p + 1)
    factors[
        {"nothing": [], "treatment": [p], "main_effects": [*range(p + 1)]}[method.unpenalized]
    ] = 0
    penalties = penalty * factors / factors.mean()

    residuals = sample.y - expit(combine(design, coef))
    columns = design[:, 1:]
    varies = np.ptp(columns, axis=0) > 0
    spread = np.where(varies, columns.std(axis=0), 1)
    slopes = coef[1:] * spread
    pull = residuals @ (columns - columns.mean(axis=0)) / spread / len(design)
    pull -= penalties * (1 - method.alpha) * slopes
    threshold = penalties * method.alpha
    excess = np.where(
        slopes == 0, np.abs(pull) - threshold, np.abs(pull - threshold * np.sign(slopes))
    )
    worst = np.max([abs(residuals.mean()), *excess])
    return Reference(
        predict=_predictor(coef),
        kept=[name for name, columns in _effects(sample).items() if coef[columns].any()],
        conditions=[Difference("optimality conditions", float(worst), _OPTIMALITY)],
    )


def _design(sample: Sample) -> Floats:
    return with_ones(sample.x, sample.z, sample.x * sample.z[:, None])


def _product(name: str) -> str:
    return f"treatment:{name}"


def _effects(sample: Sample) -> dict[str, list[int]]:
    terms, first = sample.terms.items(), sample.x.shape[1] + 2
    main = {name: [1 + j for j in columns] for name, columns in terms}
    return main | {_product(name): [first + j for j in columns] for name, columns in terms}


def _weakest(fit: Regression, places: _Effects) -> str | None:
    """The effect that backward selection drops next, if any."""

    def gain(name: str) -> float:
        kept = [place for place in places[name] if fit.kept[place]]
        if not kept:
            return -np.inf
        coef, covariance = fit.coef[kept], fit.covariance[np.ix_(kept, kept)]
        return float(coef @ np.linalg.solve(covariance, coef)) - 2 * len(kept)

    weakest = min((name for name in places if _product(name) not in places), key=gain, default=None)
    return weakest if weakest is not None and gain(weakest) < 0 else None


def _predictor(coef: Floats) -> Callable[[Floats, Floats | None], Predictions]:
    main, change = np.split(coef, 2)

    def predict(x: Floats, _score: Floats | None) -> Predictions:
        control, treated = (expit(combine(with_ones(x), arm)) for arm in (main, main + change))
        return Predictions(control, treated, control - treated)

    return predict
