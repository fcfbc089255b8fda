"""NumPy, Polars and pandas values, or lists, as the checked float arrays that the core takes."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from htekit import _core
from htekit._fork import require_polars
from htekit.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
# Values are a NumPy array, a Polars or pandas series or frame, or a list. The type is `Any`
# because pandas is not a dependency.
Values: TypeAlias = Any


def floats(name: str, values: Values) -> Floats:
    """`values` as floats of any shape and memory order, copied only if needed. NaN is allowed."""
    if type(values).__module__.startswith("polars.dataframe"):
        require_polars()
    try:
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        array = array.astype(np.float64, copy=False)
        return array if array.flags.aligned else array.copy()
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers, with none missing ({error}).") from None


def require_finite(name: str, array: Floats) -> None:
    """Refuse an array with a missing or infinite value, naming the first."""
    finite = np.isfinite(array)
    if not finite.all():
        first = tuple(int(i) for i in np.argwhere(~finite)[0])
        raise InputError(
            f"{name}[{', '.join(map(str, first))}] is {array[first]}; every value must be a finite "
            "number. Fill it or leave that row out."
        )


def vector(name: str, values: Values) -> Floats:
    """One contiguous column of finite numbers."""
    array = floats(name, values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or array.size == 0:
        raise InputError(f"{name} has the shape {array.shape}; give one value for each patient.")
    require_finite(name, array)
    return np.ascontiguousarray(array)


def binary(name: str, values: Values) -> Floats:
    """One column of 0 and 1, or of false and true."""
    array = vector(name, values)
    other = (array != 0) & (array != 1)
    if other.any():
        first = int(other.argmax())
        raise InputError(f"{name}[{first}] is {array[first]:g}; recode it to hold only 0 and 1.")
    return array


def follow_up(
    time: Values, event: Values, competing: Values | None, *, event_name: str
) -> tuple[Floats, Floats, Floats | None]:
    """Each patient's time, and whether it ended with the event or with a competing one."""
    time, event = floats("time", time), floats(event_name, event)
    competing = None if competing is None else floats("competing", competing)
    # One quick pass accepts valid input. The slower checks run only to name a fault.
    columns = (time, event) if competing is None else (time, event, competing)
    is_plain = all(each.ndim == 1 and each.size and each.flags.c_contiguous for each in columns)
    if is_plain and _core.cox.is_valid(time, event, competing):
        return time, event, competing
    time, event = vector("time", time), binary(event_name, event)
    competing = None if competing is None else binary("competing", competing)
    require_same_length(time=time, **{event_name: event}, competing=competing)
    if time.min() < 0:
        row = time.argmin()
        raise InputError(f"time[{row}] is {time[row]:g}; follow-up cannot be negative.")
    if competing is not None and (both := event * competing).any():
        raise InputError(
            f"{event_name}[{both.argmax()}] and competing[{both.argmax()}] are both 1. Keep only "
            "the event that came first."
        )
    return time, event, competing


def require_same_length(**columns: Sized | None) -> None:
    """Refuse columns of unequal lengths, ignoring those that are None."""
    lengths = {name: len(column) for name, column in columns.items() if column is not None}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise InputError(f"The lengths differ ({listed}); give one value for each patient in each.")
