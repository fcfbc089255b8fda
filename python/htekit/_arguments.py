"""Checks of the plain arguments that public functions share."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection
from contextlib import suppress

from htekit._limits import cores, free_memory
from htekit.errors import InputError, unknown_name

MAX_THREADS = 1024


def whole_number(name: str, value: object, *, low: int, high: int | None = None) -> int:
    """`value` as an int from `low` to `high`, both included."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    bounds = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
    raise InputError(f"{name} is {value!r}; give a whole number {bounds}.")


def real_number(name: str, value: object, *, low: float, high: float, ends: bool = True) -> float:
    """`value` as a finite float between `low` and `high`, both included only with `ends`."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            number = float(value)
            if math.isfinite(number) and (low <= number <= high if ends else low < number < high):
                return number
    bounds = f"from {low:g} to {high:g}" if ends else f"above {low:g} and below {high:g}"
    raise InputError(f"{name} is {value!r}; give a number {bounds.removesuffix(' and below inf')}.")


def true_or_false(name: str, value: object) -> bool:
    """`value`, which must be a bool."""
    if not isinstance(value, bool):
        raise InputError(f"{name} is {value!r}; give True or False.")
    return value


def choice(name: str, value: object, choices: Collection[str]) -> str:
    """`value`, which must be one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise unknown_name(name, str(value), choices)
    return value


def seed_value(seed: object) -> int:
    """A seed that every file format and the core can hold."""
    return whole_number("seed", seed, low=0, high=2**63 - 1)


def thread_count(threads: object) -> int:
    """The threads to use: those asked for, or one for each core that this process may run on."""
    if threads is not None:
        return whole_number("threads", threads, low=1, high=MAX_THREADS)
    return cores()


def require_memory(job: str, size: float, *, remedy: str) -> None:
    """Refuse a job whose `size` in bytes exceeds the free memory, before any is allocated."""
    if size < 2**27:
        return
    free = free_memory()
    if size > free:
        raise InputError(
            f"{job} needs about {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            f"{remedy}"
        )
