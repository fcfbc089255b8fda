"""Restricted cubic splines."""

from __future__ import annotations

import numpy as np

from htekit import _core
from htekit._arguments import require_memory, whole_number
from htekit._arrays import Floats, Values, vector
from htekit.errors import InputError

_FEWEST_KNOTS, _MOST_KNOTS = 3, 7


def spline_knots(x: Values, *, count: int = 4) -> Floats:
    """From 3 to 7 knots at Harrell's quantiles of `x`.

    Equal knots merge. Where fewer than three are left there are none, and the spline is a line.
    """
    count = whole_number("The number of knots", count, low=_FEWEST_KNOTS, high=_MOST_KNOTS)
    values = vector("x", x)
    # Each value is copied into a bucket, with its weight and the bucket's number.
    require_memory("Placing the knots", 18 * len(values), remedy="Give fewer rows.")
    return np.array(_core.models.spline_knots(values, count), dtype=np.float64)


def restricted_cubic_spline(x: Values, *, knots: int | Values = 4) -> Floats:
    """The columns of a curve that is cubic between its knots and straight beyond the outer two.

    The first column is `x`, and one follows for each knot but the last two. `knots` is their
    number, or their places: new patients need the `spline_knots` of those who were fitted.
    """
    values = vector("x", x)
    places = _places(knots) if hasattr(knots, "__len__") else spline_knots(values, count=knots)
    require_memory(
        "This spline", 9 * len(values) * max(len(places) - 1, 1), remedy="Give fewer rows."
    )
    basis = _core.models.spline_basis(values, places.tolist())
    if not np.isfinite(basis).all():
        raise InputError(
            f"x reaches {np.abs(values).max():g}, and its cubes are out of range; change its unit."
        )
    return basis


def _places(knots: Values) -> Floats:
    if np.shape(knots) == (0,):
        return np.empty(0)
    places = vector("knots", knots)
    if not _FEWEST_KNOTS <= len(places) <= _MOST_KNOTS or (np.diff(places) <= 0).any():
        raise InputError(
            f"knots is {places.tolist()}; give {_FEWEST_KNOTS} to {_MOST_KNOTS} places, each above "
            "the last."
        )
    return places
