"""The cells of a table that compares the arms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

from htekit._arrays import Floats

ARMS = ("control", "treated")
Row: TypeAlias = dict[str, float | None]


def with_limits(*names: str) -> list[str]:
    return [f"{name}{end}" for name in names for end in ("", "_lower", "_upper")]


def cells(name: str, interval: Sequence[float]) -> Row:
    """An estimate and its limits as three columns, with nulls for NaN."""
    values = (None if math.isnan(value) else value for value in interval)
    return dict(zip(with_limits(name), values, strict=True))


def by_arm(name: str, flags: Floats, z: Floats) -> Row:
    return {f"{name}_{arm}": int(flags[z == side].sum()) for side, arm in enumerate(ARMS)}
