"""The checks that the metrics share."""

from __future__ import annotations

import numpy as np

from htekit._arguments import choice, require_memory, seed_value, thread_count
from htekit._arrays import Floats, Values, binary, require_same_length, vector
from htekit.errors import InputError

MAX_ROWS = 100_000_000
# Squares and differences of larger numbers would overflow.
MAX_MAGNITUDE = 1e100
_BYTES_A_ROW = 48


def numbers(name: str, values: Values) -> Floats:
    """One column of finite numbers, small and few enough to be ranked."""
    array = vector(name, values)
    if len(array) > MAX_ROWS:
        raise InputError(f"{name} has {len(array):,} rows; give at most {MAX_ROWS:,}.")
    require_memory(f"Ranking {name}", _BYTES_A_ROW * len(array), remedy="Give fewer rows.")
    if array.max() > MAX_MAGNITUDE or array.min() < -MAX_MAGNITUDE:
        first = int((np.abs(array) > MAX_MAGNITUDE).argmax())
        raise InputError(
            f"{name}[{first}] is {array[first]:g}; rescale it to below {MAX_MAGNITUDE:g} in size."
        )
    return array


def request(
    benefit: Values,
    outcome: Values,
    treatment: Values,
    threads: int | None,
    surplus: str = "slice",
    seed: int = 0,
) -> tuple[Floats, Floats, Floats, int | None, int]:
    """A trial's predictions, as the core takes them."""
    drops = choice("surplus", surplus, ("slice", "drop")) == "drop"
    seed = seed_value(seed)
    predicted = numbers("benefit", benefit)
    y, z = binary("outcome", outcome), binary("treatment", treatment)
    require_same_length(benefit=predicted, outcome=y, treatment=z)
    return predicted, y, z, seed if drops else None, thread_count(threads)
