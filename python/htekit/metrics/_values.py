"""Functions of two columns of numbers."""

from __future__ import annotations

from htekit import _core
from htekit._arguments import thread_count
from htekit._arrays import Floats, Values, require_same_length
from htekit.metrics._checks import numbers, require_same_order


def loess(x: Values, y: Values, *, threads: int | None = None) -> Floats:
    """The fitted values of R's `loess(y ~ x)` with its defaults, in the order given.

    Local quadratics with tricube weights span three quarters of the points. Ties in `x` that fill
    such a span take their own mean, and the other points are smoothed by themselves.
    """
    require_same_order(x=x, y=y)
    xs, ys = numbers("x", x), numbers("y", y)
    require_same_length(x=xs, y=ys)
    return _core.metrics.loess(xs, ys, thread_count(threads))


def rmse(benefit: Values, *, truth: Values) -> float:
    """The root mean square of predicted minus true benefit, which only a simulation knows."""
    require_same_order(benefit=benefit, truth=truth)
    predicted, true = numbers("benefit", benefit), numbers("truth", truth)
    require_same_length(benefit=predicted, truth=true)
    return _core.metrics.rmse(predicted, true)
