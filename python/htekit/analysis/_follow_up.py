"""Risk over time, for a time to event."""

from __future__ import annotations

import math

import polars as pl

from htekit.analysis._strata import Strata
from htekit.metrics._grids import round_step
from htekit.outcome import Outcome, TimeToEvent

_CURVES = (
    {"stratum": int, "arm": str}
    | dict.fromkeys(("time", "risk", "competing_risk"), float)
    | {"at_risk": int}
)
_STEPS_IN_A_TICK = 5


def time_ticks(horizon: float) -> list[float]:
    """A few round times from 0, and the horizon."""
    return _times(horizon, _tick(horizon), room=0.6)


def _tick(horizon: float) -> float:
    return round_step(horizon, 5, (1, 2, 2.5, 5))


def _times(horizon: float, step: float, room: float) -> list[float]:
    """The multiples of `step` that lie at least `room` steps below the horizon, and the horizon."""
    count = math.floor(horizon / step - room) + 1
    return [*(float(f"{k * step:.12g}") for k in range(count)), horizon]


def curves_table(outcome: Outcome, strata: Strata) -> pl.DataFrame:
    """Each arm's risk over time: among all patients, whose stratum is null, and in each stratum.

    The times are a fixed grid, so that no patient's own time is shown.
    """
    if not isinstance(outcome, TimeToEvent):
        return pl.DataFrame(schema=_CURVES)
    grid = _times(outcome.horizon, _tick(outcome.horizon) / _STEPS_IN_A_TICK, room=1e-6)
    rows = []
    for stratum, members in strata.groups():
        group = outcome[members]
        competing = group.of_competing()
        others = {} if competing is None else competing.describe(grid)
        for arm, own in group.describe(grid).items():
            other = others[arm]["curve"] if others else [None] * len(grid)
            points = zip(grid, own["curve"], other, map(int, own["at_risk"]), strict=True)
            rows += [(stratum, arm, *point) for point in points]
    return pl.DataFrame(rows, schema=_CURVES, orient="row")
