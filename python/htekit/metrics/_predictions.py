"""A model's predictions, checked for the slips of scale and sign that would go unseen."""

from __future__ import annotations

import numpy as np

from htekit import _core
from htekit._arguments import require_memory
from htekit._arrays import Floats, Values, require_same_length
from htekit.errors import InputError
from htekit.metrics._checks import numbers
from htekit.outcome import Outcome

_BYTES_A_ROW = 250
# Benefit and risks may come from different models, but a gap of this factor means a slip of units.
_SCALE_GAP = 30
# Risks are refused if their c-statistic lies this many standard errors below 0.5.
_BEYOND_CHANCE = 4
# A forest's risks are sums of separate estimates, and may lie this far outside 0 to 1.
_STRAY = 0.25


def predictions(
    benefit: Values,
    outcome: Outcome,
    z: Floats,
    risk_control: Values | None,
    risk_treated: Values | None,
    fold: Floats | None = None,
    *,
    is_model: bool = False,
) -> _core.evaluation.Predictions:
    """Check the predictions against each other and the trial, and hand them to the core."""
    predicted = _proportions("benefit", benefit, low=-1)
    require_same_length(benefit=predicted, outcome=outcome)
    require_memory("Evaluating benefit", _BYTES_A_ROW * len(z), remedy="Give fewer rows.")
    if risk_control is None and risk_treated is None:
        return _core.evaluation.Predictions(predicted, outcome.native(), z, None, fold)
    if risk_control is None or risk_treated is None:
        raise InputError("Only one arm's risk is given. Give risk_control and risk_treated both.")
    control = _proportions("risk_control", risk_control, low=0, stray=_STRAY)
    treated = _proportions("risk_treated", risk_treated, low=0, stray=_STRAY)
    require_same_length(benefit=predicted, risk_control=control, risk_treated=treated)
    checked = _core.evaluation.Predictions(predicted, outcome.native(), z, (control, treated), fold)
    c, se = checked.estimate("c_statistic") or (0.5, 0.0)
    if outcome.rarer_count >= _core.evaluation.FEWEST_EVENTS and c + _BEYOND_CHANCE * se < 0.5:
        remedy = (
            "Check that event and favourable give the event that the model predicts."
            if is_model
            else "Give risks of the event to prevent: for the chance p of a good outcome, that is "
            "1 - p."
        )
        raise InputError(
            f"The risks are lower in patients who had the event (c-statistic {c:.2f}). {remedy}"
        )
    _require_agreement(predicted, control - treated)
    return checked


def _proportions(name: str, values: Values, *, low: int, stray: float = 0.0) -> Floats:
    array = numbers(name, values)
    if array.min() < low - stray or array.max() > 1 + stray or not low <= array.mean() <= 1:
        raise InputError(
            f"{name} runs from {array.min():g} to {array.max():g}, and must lie from {low} to 1. "
            "If it is in percent, divide it by 100; a ratio or log odds will not do."
        )
    return array


def _require_agreement(benefit: Floats, difference: Floats) -> None:
    size, other = float(np.linalg.norm(benefit)), float(np.linalg.norm(difference))
    agreement = float(benefit @ difference)
    if agreement < -0.9 * size * other:
        raise InputError(
            "benefit has the opposite sign to risk_control - risk_treated. Benefit is the risk "
            "under control minus that under treatment: negate it, or swap the two risks."
        )
    if agreement > 0.9 * size * other and size > _SCALE_GAP * other:
        raise InputError(
            f"benefit is {size / other:.0f} times risk_control - risk_treated. If it is in "
            "percent, divide it by 100."
        )
