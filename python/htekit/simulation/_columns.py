"""The columns of results, as the arrays and lists that travel between processes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from htekit import _core

Columns: TypeAlias = dict[str, Any]

# The numeric columns of a sweep with the default metrics.
METRICS = tuple(_core.simulation.numeric_columns())
TEXT = ("status", "reason", "selected")


def stacked(parts: Sequence[Columns]) -> Columns:
    """The rows of all the parts, in their order."""
    if len(parts) == 1:
        return parts[0]
    return {
        name: list(chain.from_iterable(part[name] for part in parts))
        if isinstance(first, list)
        else np.concatenate([part[name] for part in parts])
        for name, first in parts[0].items()
    }


def failed_row(replication: int, reason: str, numeric: Sequence[str]) -> Columns:
    return {
        "replication": np.array([replication]),
        "status": ["failed"],
        "reason": [reason],
        "selected": [None],
        **dict.fromkeys(numeric, np.array([np.nan])),
    }
