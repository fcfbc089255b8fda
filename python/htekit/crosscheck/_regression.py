"""One logistic regression, fitted without any help from htekit's core.

Maximum likelihood is statsmodels' `Logit`. Where that does not plainly converge, a linear program
decides whether the events are separated (Albert and Anderson 1984). statsmodels has no Firth
penalty, so separated data are fitted here, by Fisher scoring on the adjusted equations of Firth
(1993). Whatever these cannot settle raises `NotCheckedError`.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from htekit._arrays import Floats
from htekit.crosscheck._check import NotCheckedError
from htekit.errors import import_extra

# Beyond this logit a risk can round to 1, and a fit to separated data then seems to have converged.
SATURATED = 30
# Beyond this condition number, the likelihood is flat to rounding error in some direction.
FLAT_CONDITION = 1e5


def library(module: str) -> Any:
    """A module of statsmodels, or of the SciPy that comes with it."""
    return import_extra(module, extra="check", purpose="The cross-check")


def expit(logits: Floats) -> Floats:
    # Logits are kept above -700, as in the core, so that both tie the same vanishing risks.
    return np.exp(-np.logaddexp(0, -np.maximum(logits, -700)))


def combine(design: Floats, coef: Floats) -> Floats:
    """`design @ coef`, with equal rows giving equal bits, which BLAS does not promise."""
    total = np.zeros(len(design))
    for column, slope in zip(design.T, coef, strict=True):
        total += column * slope
    return total


def with_ones(*columns: Floats) -> Floats:
    return np.column_stack([np.ones(len(columns[0])), *columns])


@dataclass(frozen=True)
class Regression:
    coef: Floats
    """The coefficients, with 0 for an aliased column."""
    covariance: Floats
    kept: NDArray[np.bool_]
    deviance: float
    firth: bool
    flat: bool
    """Whether the data are so nearly separated that rounding error decides the standard errors."""

    @property
    def parameters(self) -> int:
        return int(self.kept.sum())

    @property
    def table(self) -> Floats:
        """A row of estimate and standard error for each column; NaN for an aliased one."""
        table = np.column_stack([self.coef, np.sqrt(self.covariance.diagonal())])
        return np.where(self.kept[:, None], table, np.nan)


def regress(design: Floats, y: Floats, offset: Floats | None, *, search: bool) -> Regression:
    """Fit on orthogonalised columns, since statsmodels' results depend on units and origins.

    With `search`, a Firth fit is repeated from random starts, and must end the same each time.
    """
    basis, to_design, kept = orthogonal(design)
    model = library("statsmodels.discrete.discrete_model").Logit(y, basis, offset=offset)
    offset = np.zeros(len(y)) if offset is None else offset
    result = _maximum_likelihood(model)
    is_doubtful = result is None or np.abs(basis @ result.params + offset).max() > SATURATED
    firth = is_doubtful and is_separated(basis * (2 * y - 1)[:, None])
    if result is None and not firth:
        raise NotCheckedError("statsmodels does not converge on these nearly separated data")
    if firth:
        risks_of_a_half = -offset @ basis / len(y)
        coef = single_peak(partial(_climb, basis, y, offset), risks_of_a_half, search=search)
    else:
        coef = result.params
    logits = basis @ coef + offset
    root = np.linalg.pinv(np.linalg.qr(_weighted(basis, logits), mode="r"), rtol=0)
    flat = bool(np.linalg.cond(root) > FLAT_CONDITION)
    covariance = root @ root.T if firth else result.cov_params()
    deviance = 2 * np.logaddexp(0, np.where(y == 1, -logits, logits)).sum()
    return Regression(
        to_design @ coef, to_design @ covariance @ to_design.T, kept, deviance, firth, flat
    )


def orthogonal(design: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """Orthogonalise by Gram-Schmidt.

    Returns the basis, the matrix that turns `design` into it, and which columns are not aliased.
    """
    rows, cols = design.shape
    basis, loadings = np.zeros((rows, cols), order="F"), np.eye(cols)
    kept = np.zeros(cols, dtype=bool)
    for j, column in enumerate(design.T):
        rest = column.copy()
        for _ in range(2):
            slopes = rest @ basis[:, :j] / rows
            rest -= basis[:, :j] @ slopes
            loadings[:, j] -= loadings[:, :j] @ slopes
        size = np.sqrt(rest @ rest / rows)
        kept[j] = size > 1e-11 * column.std() + 1e-14 * np.abs(column).max()
        if kept[j]:
            basis[:, j], loadings[:, j] = rest / size, loadings[:, j] / size
    return basis[:, kept], loadings[:, kept], kept


def _maximum_likelihood(model: Any) -> Any:
    """The result of statsmodels, or None where it does not converge."""
    with warnings.catch_warnings(), np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        warnings.simplefilter("ignore")
        result = model.fit(method="newton", tol=1e-11, maxiter=30, disp=False)
        if result.mle_retvals["converged"] and np.isfinite(result.bse).all():
            return result
    return None


def is_separated(rows: Floats) -> bool:
    """Search by linear programming for a direction with none of `rows` on its negative side."""
    rows = np.unique(rows, axis=0)
    best = library("scipy.optimize").linprog(
        -rows.sum(axis=0), A_ub=-rows, b_ub=np.zeros(len(rows)), bounds=(-1, 1)
    )
    if best.success:
        # The best direction is either zero or as long as the bounds allow.
        margins, is_found = rows @ best.x, bool(np.abs(best.x).max() >= 0.5)
        if not is_found or margins.min() > -1e-12 * max(margins.max(), 1):
            return is_found
    raise NotCheckedError("the data are too close to separation for a linear program to decide")


def _weighted(basis: Floats, logits: Floats) -> Floats:
    return basis * np.sqrt(expit(logits) * expit(-logits))[:, None]


def single_peak(climb: Callable[[Floats], Floats | None], start: Floats, *, search: bool) -> Floats:
    """Maximise Firth's penalised likelihood from `start` and, with `search`, from other points."""
    coef = climb(start)
    if coef is None:
        raise NotCheckedError("the iteration for Firth's penalty does not converge")
    random = np.random.default_rng(0)
    for scale in np.geomspace(0.5, 8, 40) if search else ():
        other = climb(scale * coef + random.normal(size=len(coef)))
        if other is not None and np.abs(other - coef).max() > 1e-4:
            raise NotCheckedError("Firth's penalised likelihood has more than one peak here")
    return coef


def _climb(basis: Floats, y: Floats, offset: Floats, coef: Floats) -> Floats | None:
    """The solution of Firth's equations that is reached from `coef`, if any is."""
    for _ in range(1000):
        logits = basis @ coef + offset
        weighted = _weighted(basis, logits)
        leverages = (np.linalg.qr(weighted)[0] ** 2).sum(axis=1)
        residuals = np.where(y == 1, expit(-logits), -expit(logits))
        gradient = basis.T @ (residuals + leverages * (0.5 - expit(logits)))
        root = np.linalg.pinv(np.linalg.qr(weighted * np.sqrt(1 + leverages)[:, None], mode="r"))
        step: Floats = root @ (root.T @ gradient)
        if np.abs(step).max() < 1e-11 * max(1, np.abs(coef).max()):
            return coef + step
        # No step changes a logit by more than 5, which keeps a distant start from diverging.
        coef = coef + step / max(1, np.abs(basis @ step).max() / 5)
    return None
