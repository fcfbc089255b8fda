"""How a metric of the registry is printed, which depends on its unit."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from htekit.metrics._registry import Metric
from htekit.pages.numbers import fixed, points

# For each unit: what follows the label, and how a value is printed.
_UNITS: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "benefit": (", pp", partial(points, decimals=2)),
    "squared_benefit": (", pp\N{SUPERSCRIPT TWO}", lambda value: fixed(value and 1e4 * value)),
    "share": (", %", points),
    "concordance": ("", partial(fixed, decimals=3)),
    "ratio": ("", fixed),
}


def presented(metric: Metric) -> tuple[str, str, Callable[[float | None], str]]:
    """The metric's label with its unit, its meaning as a phrase, and the format of its values."""
    unit, style = _UNITS[metric.unit]
    return metric.label + unit, metric.meaning[0].upper() + metric.meaning[1:], style
