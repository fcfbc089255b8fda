"""A fitted model beside the same method through statsmodels."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from htekit import _core
from htekit._arguments import require_memory
from htekit._arrays import Floats, Values
from htekit.crosscheck._check import Check, Difference, exact, numeric
from htekit.crosscheck._effect import penalized, unpenalized
from htekit.crosscheck._reference import Reference, Sample, UnfittableError
from htekit.crosscheck._risk_based import risk_based
from htekit.data import Trial
from htekit.errors import InputError
from htekit.methods import Penalized, RiskBased
from htekit.models import Model, native_trial

# Near 1, a p-value moves by the root of the rounding in two deviances.
P_VALUE = 1e-6


def refit(model: Model, trial: Trial | None = None) -> Check:
    """Fit the model's method again through statsmodels, and compare all that the model reports.

    A penalised fit is held to its optimality conditions, and a Firth fit to its score equations.
    A loaded model needs the `trial` that it was fitted to.
    """
    if not isinstance(model, Model):
        raise InputError(
            f"The model is a {type(model).__name__}; give one from htekit.fit or htekit.load_model."
        )
    trial = model.trial if trial is None else trial
    if trial is None:
        raise InputError("A loaded model holds no patients; pass the trial that it was fitted to.")
    native_trial(trial)
    if trial.design != model.design:
        raise InputError(
            "The trial's covariates are not coded as the model's are. Load the same patients with "
            "the same options."
        )
    return Check.of([(model.label, _compare(model, trial))])


def _compare(model: Model, trial: Trial) -> Iterator[Difference]:
    require_room(*trial.x.shape)
    try:
        expected = _reference(model, trial)
    except UnfittableError:
        yield exact("status", model.status, "failed")
        return
    tolerance = expected.tolerance
    yield exact("status", model.status, expected.status)
    yield from expected.conditions
    if expected.table is not None:
        estimates, errors = expected.table.T
        unit = np.where(errors > 0, errors, 1)
        ours = model.coefficients
        yield numeric("coefficients", ours["estimate"], estimates, tolerance, unit=unit)
        if not expected.flat:
            yield numeric("standard errors", ours["se"], errors, tolerance, unit=unit)
    if expected.aic is not None:
        yield numeric("aic", model.aic, expected.aic, tolerance, unit=expected.aic)
    if isinstance(model.method, RiskBased):
        yield numeric("interaction_p", model.interaction_p, expected.interaction_p, P_VALUE)
    if expected.selected is not None:
        yield exact("selected", model.selected, expected.selected)
    if expected.kept is not None:
        yield exact("kept", model.kept, expected.kept)
    predicted = np.array(_core.models.predict(model.predictor, trial.x, trial.score)[1:])
    risks = np.array(expected.predict(trial.x, trial.score)[:3])
    if expected.flat:
        yield fitted_risks(trial.z, predicted, risks, tolerance)
    else:
        yield numeric("predictions", predicted, risks, tolerance)


def fitted_risks(z: Floats, ours: Values, theirs: Values, tolerance: float) -> Difference:
    """Each patient's risk in their own arm, which is all that a flat likelihood fixes."""
    own = (np.where(z, risks[1], risks[0]) for risks in (ours, theirs))
    return numeric("fitted risks", next(own), next(own), tolerance)


def require_room(rows: int, columns: int) -> None:
    require_memory(
        f"The cross-check of {rows:,} patients",
        8 * rows * (20 * columns + 40),
        remedy="Check a smaller part of them.",
    )


def _reference(model: Model, trial: Trial) -> Reference:
    terms = {term.name: range(term.start, term.stop) for term in trial.design.terms}
    sample, method = Sample(trial.x, trial.y, trial.z, terms, trial.score), model.method
    if isinstance(method, RiskBased):
        return risk_based(sample, method)
    if isinstance(method, Penalized):
        coef = model.coefficients["estimate"].to_numpy()
        return penalized(sample, method, coef, model.penalty or 0.0)
    return unpenalized(sample, method)
