"""Numbers that are no measurements: codes for unknown, and values far from the trial's."""

from __future__ import annotations

import math
import re
from collections.abc import Collection

import polars as pl

from htekit._text import quoted
from htekit.data._spelling import fold, key
from htekit.data.columns import LEAST_SHARED, Column, Table, first
from htekit.data.expressions import Formula

_CODE = re.compile(r"-?(9|9+[5-9]|55+5|66+6|77+|88+)(\.9+)?|-[1-9]")


def refuse_codes(
    table: Table, formula: Formula, values: pl.Series, plausible: Collection[str]
) -> None:
    """Refuse a code for unknown in any column whose size decides a formula's `values`."""
    expression, real = formula.expression, set(map(fold, plausible))
    if fold(formula.text) in real:
        return
    if expression is None:
        column = table.column(formula.text)
        if values.dtype.is_float() and not column.labels:
            _refuse_code(column, values, f'"{column.name}"')
        return
    for name, (reading, use) in zip(formula.names, formula.learn(table), strict=True):
        column = table.column(name)
        if fold(name) in real or column.labels or not use.is_measured:
            continue
        if reading.kind == "number":
            numbers = expression.in_effect(reading.read(column), values)
            _refuse_code(column, numbers, f'"{column.name}"')
        elif len(formula.names) == 1 and expression.nodes[-1].operation == "to_number":
            # The numbers in a column of text show only once it is cast.
            _refuse_code(column, expression.in_effect(values, values), formula.text)


def _refuse_code(column: Column, numbers: pl.Series, spelt: str) -> None:
    """Refuse a value such as 999 or -99 that lies far from all the others.

    Far is by at least the others' whole range. A negative code is also far from values that are
    never negative. The remedy writes the column as it is `spelt` in an expression.
    """
    for sign in (1, -1):
        extreme = numbers.max() if sign > 0 else numbers.min()
        if not _CODE.fullmatch(key(extreme)):
            continue
        ordered = numbers.drop_nulls().unique().sort(descending=sign > 0)
        # Codes come in families, such as 998 and 999 or 7, 8 and 9, so the gap may follow any.
        for place, code in enumerate(ordered[:-1]):
            if not _CODE.fullmatch(key(code)) and (code not in (7, 8) or len(ordered) <= 3):
                break
            nearest, farthest = ordered[place + 1], ordered[-1]
            gap = abs(code - nearest)
            is_far = gap >= abs(nearest - farthest) or code < 0 <= nearest
            # A small value nearer to zero than the others, such as a coma score of 9, is real.
            if is_far and (sign * code > 0 or abs(code) >= 99) and gap > max(2, abs(code) / 5):
                raise column.fault(
                    first(numbers == code),
                    "which looks like a code for unknown, far from all its other values. If it is, "
                    f"write nullif({spelt}, {key(code)}) in its place; if it is "
                    "real, list the column under plausible.",
                )


def refuse_partly_labelled(
    column: Column, numbers: pl.Series, *, may_be_levels: bool = True
) -> None:
    """A label on some numbers only may mark a code for "unknown", or the ends of a scale."""
    distinct = numbers.drop_nulls().unique() if column.labels else ()
    labelled = [value for value in distinct if key(value) in column.labels]
    if labelled:
        position = first(numbers.is_in(labelled))
        code = key(numbers[position])
        as_levels = ", or list the column under categorical" * may_be_levels
        raise column.fault(
            position,
            f"which is labelled {quoted(column.labels[code])} where other values have no label. "
            f'Write nullif("{column.name}", {code}) if it means missing, "{column.name}" + 0 if '
            f"all are numbers{as_levels}.",
        )


def limits_of(numbers: pl.Series, *, is_column: bool) -> tuple[float, float] | None:
    """Round limits, at least half the range beyond the extremes, which they do not reveal.

    Values that are never negative have no long lower tail, so a quarter of the range is enough
    there; and the limit of a column of them is not below zero.
    """
    known = numbers.drop_nulls().to_numpy()
    if len(known) < LEAST_SHARED or not abs(known).max() < 1e150:
        return None
    low, high = float(known.min()), float(known.max())
    quarter = max((high - low or abs(high) or 1) / 4, abs(high) * 1e-9, 1e-150)
    power = 10.0 ** math.floor(math.log10(quarter))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= quarter)
    lower = math.floor((low - quarter * (1 if low >= 0 else 2)) / step)
    upper = math.ceil((high + 2 * quarter) / step)
    if is_column and low >= 0:
        lower = max(lower, 0)
    return float(f"{lower * step:.12g}"), float(f"{upper * step:.12g}")
