"""What the findings and the cautions must say alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from htekit.analysis._estimates import Estimates
from htekit.pages import numbers as show


def interval(analysis: Estimates, row: Mapping[str, Any], name: str, style: Any) -> str:
    limits = show.limits(row, name, style)
    return f"{analysis.settings.ci} {limits}" if limits else "no interval"


def time_style(analysis: Estimates) -> Callable[[float | None], str]:
    """Prints a time to between a hundredth and a thousandth of the horizon."""
    decimals = 1 - math.floor(math.log10((analysis.intake.horizon or 1) / 10))
    return partial(show.fixed, decimals=max(decimals, 0))


def discriminates(analysis: Estimates) -> bool:
    """Whether baseline risk has been shown to rank patients better than chance."""
    c = analysis.measure("c_statistic")
    if c["estimate"] is None:
        # Pseudo-outcomes can put a c-statistic beyond 1 where the ranking is very good.
        slope = analysis.measure("calibration_slope")
        return slope["lower"] is not None and slope["lower"] > 0
    return bool((c["estimate"] if c["lower"] is None else c["lower"]) > 0.5)
