"""Whether a model predicts the risk that a trial observes: by the same time, of the same kind."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from htekit._text import tidy
from htekit.data import Trial
from htekit.errors import InputError
from htekit.models import Model

_DAYS = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}
# A month may be 30 days, and a year 52 weeks.
_CALENDAR_SLACK = 0.02
_BY_COLUMNS = (
    "add the model's predictions to the data with predict, and evaluate those as external."
)


def require_same_horizon(model: Model, trial: Trial) -> None:
    """Refuse a model of risk by another time than the trial's horizon.

    A horizon has no unit of its own. So the two must be equal as numbers, unless both columns are
    named for their units: then 60 months is 1,826 days, and is not 60 days.
    """
    if model.horizon is None and trial.horizon is None:
        return
    if model.horizon is None:
        raise InputError(
            "The model is of a yes/no outcome, and does not say by when it predicts. This trial "
            f"has a time to event, with the horizon {tidy(trial.horizon)}. If that is the time at "
            f"which the model's outcome was taken, {_BY_COLUMNS}"
        )
    was = model.origin.selection.get("time") if model.origin else None
    predicts = f"The model predicts the risk by {tidy(model.horizon)}, in the unit of {was!r}"
    if trial.horizon is None:
        raise InputError(
            f"{predicts}, and this trial's outcome is yes or no. Give time, and horizon="
            f"{tidy(model.horizon)}. If the outcome is known for everyone at that very time, "
            f"{_BY_COLUMNS}"
        )
    now = trial.intake.time
    old, new = _unit(was), _unit(now)
    if old and new and old != new:
        needed = model.horizon * _DAYS[old] / _DAYS[new]
        if math.isclose(needed, trial.horizon, rel_tol=_CALENDAR_SLACK):
            return
        remedy = f"Going by those names, give horizon={tidy(round(needed, 2))}."
    elif model.horizon == trial.horizon:
        return
    else:
        remedy = f"Give horizon={tidy(model.horizon)}, or fit the model again for this horizon."
        if not (old and new):
            remedy += (
                " If the two are one time in different units, convert this trial's too: "
                f'time="({now}) * {tidy(model.horizon)} / {tidy(trial.horizon)}".'
            )
    raise InputError(
        f"{predicts}, and this trial's horizon is {tidy(trial.horizon)}, in that of {now!r}. "
        f"{remedy}"
    )


def _unit(time: str | None) -> str | None:
    """The unit that a name such as `os_months` states. A digit or an operator leaves it open."""
    if time is None or re.search(r"[-+*/\d]", time):
        return None
    stated = [unit for unit in _DAYS if unit in time.lower()]
    return stated[0] if len(stated) == 1 else None


def unlike_competing(model: Model, trial: Trial) -> Iterator[str]:
    """A sentence if competing events were named in only one of the two trials."""
    if model.origin is None or trial.horizon is None:
        return
    had = model.origin.selection.get("competing") is not None
    if trial.intake.competing_events.total and not had:
        yield (
            "This trial has competing events, and the model's had none. If they were taken as "
            "censoring there, the model predicts risks as if they could not happen, which are "
            "higher than those observed here."
        )
    elif had and not trial.intake.competing:
        yield (
            "The model's trial had competing events, and none is named here. If they are taken as "
            "censoring, the observed risks are too high: name them with competing."
        )
