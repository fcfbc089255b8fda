"""The checks of columns that the single metrics share."""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np

from htekit import _core
from htekit._arguments import choice, require_memory, seed_value, thread_count
from htekit._arrays import Floats, Values, binary, floats, require_same_length, vector
from htekit._records import Surplus
from htekit.errors import InputError
from htekit.outcome import Outcome, read_outcome

MAX_ROWS = 100_000_000
# Squares and differences of larger numbers would overflow.
MAX_MAGNITUDE = 1e100
_BYTES_A_ROW = 48
_BYTES_A_TIMED_ROW = 200


def _require_room(name: str, rows: int, bytes_a_row: int = _BYTES_A_ROW) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{name} has {rows:,} rows; give at most {MAX_ROWS:,}.")
    require_memory(f"Ranking {name}", bytes_a_row * rows, remedy="Give fewer rows.")


def numbers(name: str, values: Values) -> Floats:
    """Check a column of finite numbers, which must be small enough and few enough to be ranked."""
    array = vector(name, values)
    _require_room(name, len(array))
    if array.max() > MAX_MAGNITUDE or array.min() < -MAX_MAGNITUDE:
        first = int((np.abs(array) > MAX_MAGNITUDE).argmax())
        raise InputError(
            f"{name}[{first}] is {array[first]:g}; rescale it to below {MAX_MAGNITUDE:g} in size."
        )
    return array


def require_same_order(**columns: Values) -> None:
    """Columns are paired by position, so pandas series with the same rows must agree in order."""
    labelled = [(name, column.index) for name, column in columns.items() if hasattr(column, "iloc")]
    for (name, index), (other, theirs) in combinations(labelled, 2):
        if not index.equals(theirs) and index.isin(theirs).all() and theirs.isin(index).all():
            raise InputError(
                f"{name} and {other} have the same index in different orders. Align them with "
                ".reindex(), or use .to_numpy() if they already match by position."
            )


class Observed(NamedTuple):
    """The arguments that say what happened in a trial, as the user gave them."""

    outcome: Values
    treatment: Values
    time: Values | None
    horizon: float | None
    competing: Values | None

    @property
    def has_follow_up(self) -> bool:
        return self.time is not None or self.horizon is not None or self.competing is not None

    def read(self) -> tuple[Outcome, Floats]:
        """The checked outcome, and the arms."""
        z = binary("treatment", self.treatment)
        return read_outcome(self.outcome, z, self.time, self.horizon, self.competing), z


def scored(benefit: Values, observed: Observed) -> tuple[Floats, Floats, Floats]:
    """The checked predictions, the values with which they are compared, and the arms."""
    require_same_order(benefit=benefit, **observed._asdict())
    predicted = floats("benefit", benefit)
    y, z = floats("outcome", observed.outcome), floats("treatment", observed.treatment)
    # One quick pass accepts a valid binary trial. The slower checks run only to name a fault.
    plain = all(c.ndim == 1 and c.size and c.flags.c_contiguous for c in (predicted, y, z))
    if (
        plain
        and not observed.has_follow_up
        and _core.metrics.are_valid(predicted, y, z, MAX_MAGNITUDE)
    ):
        _require_room("benefit", len(predicted))
        return predicted, y, z
    predicted = numbers("benefit", predicted)
    if observed.has_follow_up:
        _require_room("benefit", len(predicted), _BYTES_A_TIMED_ROW)
    outcome, z = observed.read()
    require_same_length(benefit=predicted, outcome=outcome)
    return predicted, outcome.scored_by(predicted), z


def request(
    benefit: Values,
    observed: Observed,
    threads: int | None,
    surplus: str = "slice",
    seed: int = 0,
) -> tuple[Floats, Floats, Floats, Surplus, int]:
    """Check a trial's predictions, and give them in the form that the core takes."""
    matching = Surplus(surplus=choice("surplus", surplus, ("slice", "drop")), seed=seed_value(seed))
    return *scored(benefit, observed), matching, thread_count(threads)
