"""Covariates that are drawn from real patients. A scenario knows their rows by a checksum alone."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING

import numpy as np

from htekit._arrays import Floats, Values, floats, require_finite
from htekit.errors import InputError

if TYPE_CHECKING:
    from htekit.data import Trial


def is_trial(resampled: object) -> bool:
    return hasattr(resampled, "intake")


def named_columns(resampled: Trial | Values) -> tuple[list[str], Floats]:
    """The columns to resample, in the rows' own order. A published score stands for them all."""
    if is_trial(resampled):
        if resampled.score is not None:
            return ["risk_score"], resampled.score[:, None]
        names, x = list(resampled.design.columns), resampled.x
    else:
        names, x = list(map(str, getattr(resampled, "columns", ()))), floats("resampled", resampled)
    if x.ndim != 2 or x.shape[0] < 2 or x.shape[1] == 0:
        raise InputError(
            f"resampled has the shape {x.shape}; give a trial with covariates, or a table of "
            "numbers with a row for each patient."
        )
    require_finite("resampled", x)
    return names or [f"x{j + 1}" for j in range(x.shape[1])], x


def resampled_matrix(resampled: Trial | Values | None) -> Floats | None:
    """The rows to draw from, sorted so that the order they came in changes nothing.

    `resampled` is a `Trial`, or a frame or array of numbers.
    """
    return None if resampled is None else sorted_rows(named_columns(resampled)[1])


def sorted_rows(x: Floats) -> Floats:
    # Adding zero makes -0.0 the same as 0.0.
    return np.asfortranarray(x[np.lexsort(x.T[::-1])] + 0.0)


def checksum(matrix: Floats) -> str:
    """Of sorted rows."""
    digest = hashlib.sha256(repr(matrix.shape).encode())
    digest.update(np.ascontiguousarray(matrix.T, dtype="<f8").data)
    return digest.hexdigest()
