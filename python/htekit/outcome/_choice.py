"""Which kind of outcome a trial, or a user's columns, hold."""

from __future__ import annotations

from typing import TYPE_CHECKING

from htekit._arrays import Floats, Values, binary, require_same_length
from htekit.outcome._binary import Outcome
from htekit.outcome._time_to_event import TimeToEvent

if TYPE_CHECKING:
    from htekit.data import Trial


def read_outcome(
    outcome: Values,
    z: Floats,
    time: Values | None = None,
    horizon: float | None = None,
    competing: Values | None = None,
) -> Outcome:
    """Check the columns that a user gave for the outcomes of patients in the arms `z`."""
    if time is None and horizon is None and competing is None:
        events = binary("outcome", outcome)
        require_same_length(outcome=events, treatment=z)
        return Outcome(events)
    return TimeToEvent.from_columns(outcome, z, time, horizon, competing)


def outcome_of(trial: Trial) -> Outcome:
    """The outcome of a loaded trial."""
    if trial.time is None or trial.competing is None or trial.horizon is None:
        return Outcome(trial.y)
    competing = trial.competing if trial.competing.any() else None
    return TimeToEvent(trial.y, trial.time, competing, trial.horizon, trial.z)
