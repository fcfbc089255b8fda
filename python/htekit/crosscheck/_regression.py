"""One logistic regression, without htekit's solver wherever statsmodels can do without it."""

from __future__ import annotations

import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from htekit import _core
from htekit._arrays import Floats
from htekit.errors import import_extra

# Beyond this logit a risk can round to 1, and a separated fit then seems to have converged.
_SATURATED = 30
# Beyond this condition number, the likelihood is flat to rounding in some direction.
_FLAT = 1e5


def library(module: str) -> Any:
    """A module of statsmodels, or of the SciPy that comes with it."""
    return import_extra(module, extra="check", purpose="The cross-check")


def expit(logits: Floats) -> Floats:
    # As in the core, so that the same vanishing risks are tied.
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
    """0 for an aliased column."""
    covariance: Floats
    kept: NDArray[np.bool_]
    deviance: float
    firth: bool
    flat: bool
    """So nearly separated that rounding decides the standard errors."""

    @property
    def parameters(self) -> int:
        return int(self.kept.sum())

    @property
    def table(self) -> Floats:
        """A row of estimate and standard error for each column; NaN for an aliased one."""
        table = np.column_stack([self.coef, np.sqrt(self.covariance.diagonal())])
        return np.where(self.kept[:, None], table, np.nan)


def regress(design: Floats, y: Floats, offset: Floats | None = None) -> Regression:
    """Fits on orthogonal columns, since statsmodels' results depend on units and origins."""
    basis, to_design, kept = _orthogonal(design)
    model = library("statsmodels.discrete.discrete_model").Logit(y, basis, offset=offset)
    offset = np.zeros(len(y)) if offset is None else offset
    result, firth = _maximum(model), False
    if result is None or np.abs(basis @ result.params + offset).max() > _SATURATED:
        start = _core.logistic.fit(np.asfortranarray(basis), y, None, offset, False, 1)
        separated = _is_separated(basis, y)
        firth = start["status"] == "firth" if separated is None else separated
        if firth or result is None:
            result, coef = None, _solve_scores(basis, y, offset, start["coef"], firth=firth)
    if result is not None:
        coef = result.params
    logits = basis @ coef + offset
    root = np.linalg.pinv(np.linalg.qr(_weighted(basis, logits), mode="r"), rtol=0)
    flat = bool(np.linalg.cond(root) > _FLAT)
    covariance = root @ root.T if result is None else result.cov_params()
    deviance = 2 * np.logaddexp(0, np.where(y == 1, -logits, logits)).sum()
    return Regression(
        to_design @ coef, to_design @ covariance @ to_design.T, kept, deviance, firth, flat
    )


def _orthogonal(design: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """Gram-Schmidt in order: the basis, the matrix that makes it, and the columns not aliased."""
    rows, cols = design.shape
    basis, recipes = np.zeros((rows, cols), order="F"), np.eye(cols)
    kept = np.zeros(cols, dtype=bool)
    for j, column in enumerate(design.T):
        rest = column.copy()
        for _ in range(2):
            slopes = rest @ basis[:, :j] / rows
            rest -= basis[:, :j] @ slopes
            recipes[:, j] -= recipes[:, :j] @ slopes
        size = np.sqrt(rest @ rest / rows)
        kept[j] = size > 1e-11 * column.std() + 1e-14 * np.abs(column).max()
        if kept[j]:
            basis[:, j], recipes[:, j] = rest / size, recipes[:, j] / size
    return basis[:, kept], recipes[:, kept], kept


def _maximum(model: Any) -> Any:
    """The result of statsmodels, or None where it does not converge."""
    with warnings.catch_warnings(), np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        warnings.simplefilter("ignore")
        result = model.fit(method="newton", tol=1e-11, maxiter=30, disp=False)
        if result.mle_retvals["converged"] and np.isfinite(result.bse).all():
            return result
    return None


def _is_separated(basis: Floats, y: Floats) -> bool | None:
    """By linear programming. None where the answer lies within that solver's tolerance."""
    rows = np.unique(basis * (2 * y - 1)[:, None], axis=0)
    best = library("scipy.optimize").linprog(
        -rows.sum(axis=0), A_ub=-rows, b_ub=np.zeros(len(rows)), bounds=(-1, 1)
    )
    if not best.success:
        return None
    margins = rows @ best.x
    if margins.max() < 0.5:
        return False
    return True if margins.min() > -1e-12 * margins.max() else None


def _weighted(basis: Floats, logits: Floats) -> Floats:
    return basis * np.sqrt(expit(logits) * expit(-logits))[:, None]


def _solve_scores(basis: Floats, y: Floats, offset: Floats, coef: Floats, *, firth: bool) -> Floats:
    """Iterates the score equations from htekit's solution, which stays put only if it is one."""
    for _ in range(20):
        logits = basis @ coef + offset
        residuals = np.where(y == 1, expit(-logits), -expit(logits))
        weighted = _weighted(basis, logits)
        if firth:
            leverages = (np.linalg.qr(weighted)[0] ** 2).sum(axis=1)
            residuals += leverages * (0.5 - expit(logits))
            weighted *= np.sqrt(1 + leverages)[:, None]
        root = np.linalg.pinv(np.linalg.qr(weighted, mode="r"), rtol=1 / _FLAT)
        step = root @ (root.T @ (basis.T @ residuals))
        coef = coef + step
        if np.abs(step).max() < 1e-10:
            break
    return coef
