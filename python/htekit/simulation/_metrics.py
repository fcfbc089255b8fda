"""The metrics that a sweep computes: some of the registry's, and the user's own functions."""

from __future__ import annotations

import inspect
import math
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from htekit import _core, _records
from htekit._arguments import choice, real_number
from htekit._arrays import Floats
from htekit.errors import InputError
from htekit.metrics._registry import IN_SWEEPS, METRICS
from htekit.simulation import _columns

Function: TypeAlias = Callable[[Floats, Floats], Any]
AnyMetric: TypeAlias = str | Function | Mapping[str, Function]

# This name stands for the registry's `in_sweeps` metrics, and the details that go with them.
DEFAULT = "default"
_BUILT_IN = (DEFAULT, *(name for name, metric in METRICS.items() if metric.needs != "risks"))
_TAKEN = {
    *(DEFAULT, *METRICS, *_columns.METRICS, *_columns.TEXT),
    *("scenario", "scenario_key", "replication", "method", "task", "row", "first"),
}


@dataclass(frozen=True, eq=False)
class Metrics:
    """The arguments `metrics` and `threshold`, checked."""

    names: tuple[str, ...]
    functions: dict[str, Function]
    """The user's own, by their names."""
    threshold: float

    @property
    def selection(self) -> _records.Selection:
        """The part that the core computes."""
        return _selection(self.names, self.threshold)


def checked_metrics(metrics: object, threshold: object) -> Metrics:
    alone = isinstance(metrics, str | Mapping) or not isinstance(metrics, Iterable)
    listed: Any = [DEFAULT] if metrics is None else [metrics] if alone else metrics
    named = [pair for metric in listed for pair in _named(metric)]
    if not named:
        raise InputError("metrics is empty; name at least one, or leave it out for the default.")
    name, count = Counter(name for name, _ in named).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} metrics are named {name!r}; list each once, and name a function as in "
            '{"name": function}.'
        )
    return Metrics(
        names=tuple(name for name, _ in named),
        functions={name: function for name, function in named if function is not None},
        threshold=real_number("threshold", threshold, low=-1, high=1, ends=False) + 0.0,
    )


def _named(metric: object) -> Iterator[tuple[str, Function | None]]:
    if isinstance(metric, Mapping):
        yield from (_checked_function(name, function) for name, function in metric.items())
    elif callable(metric):
        name = getattr(getattr(metric, "func", metric), "__name__", type(metric).__name__)
        yield _checked_function(name.strip("<>"), metric)
    elif isinstance(metric, str) and metric in METRICS and metric not in _BUILT_IN:
        raise InputError(
            f"The metric {metric!r} measures predicted risks, and a sweep measures predicted "
            "benefit; use htekit.evaluate on a trial from simulate_trial."
        )
    else:
        yield choice("metric", metric, _BUILT_IN), None


def _checked_function(name: object, function: Any) -> tuple[str, Function]:
    if not isinstance(name, str) or not name.isidentifier() or name in _TAKEN:
        raise InputError(
            f"A metric of your own cannot be named {name!r}; give it a name of letters, digits and "
            'underscores that htekit does not use, as in {"my_metric": function}.'
        )
    try:
        inspect.signature(function).bind(None, None)
    except ValueError:
        pass  # A compiled function may have no signature.
    except TypeError as error:
        raise InputError(
            f"The metric {name!r} cannot be called with two arrays ({error}); give a function of "
            "(predicted, true) that returns a number."
        ) from None
    return name, function


def _expanded(names: Sequence[str]) -> list[str]:
    groups = (IN_SWEEPS if name == DEFAULT else [name] for name in names)
    return list(dict.fromkeys(name for group in groups for name in group))


def _selection(names: Sequence[str], threshold: float) -> _records.Selection:
    built_in = [name for name in _expanded(names) if name in METRICS]
    return {"metrics": built_in, "details": DEFAULT in names, "threshold": threshold}


def numeric_columns(names: Sequence[str]) -> list[str]:
    """The numeric columns of results with these metrics: theirs, then the details and the tests."""
    of_the_core = _core.simulation.numeric_columns(_selection(names, 0.0))
    return list(dict.fromkeys([*_expanded(names), *of_the_core]))


class OwnMetrics:
    """Applies the user's functions to one fit after another, and collects their values."""

    def __init__(self, metrics: Metrics, simulator: _core.simulation.Simulator) -> None:
        self._simulator, self._functions = simulator, metrics.functions
        self._values: list[list[float]] = []
        if self._functions:
            self._true = simulator.for_each_patient(simulator.population_contents()["true_benefit"])

    @property
    def observer(self) -> Callable[[Floats], None] | None:
        """What to call with each fit's benefit for the population's rows, if anything."""
        return self._collect if self._functions else None

    def added_to(self, rows: _columns.Columns) -> _columns.Columns:
        """`rows` with the observer's values, which belong to those that did not fail."""
        if not self._functions:
            return rows
        values = np.full((len(rows["status"]), len(self._functions)), np.nan)
        if self._values:
            values[np.not_equal(rows["status"], "failed")] = self._values
        return rows | dict(zip(self._functions, values.T, strict=True))

    def of_one(self, benefit: Floats) -> _columns.Columns:
        """The columns of a single fit."""
        return dict(zip(self._functions, np.array(self._measured(benefit))[:, None], strict=True))

    def _collect(self, benefit: Floats) -> None:
        self._values.append(self._measured(benefit))

    def _measured(self, benefit: Floats) -> list[float]:
        # Each function gets arrays of its own, which it may sort or change.
        return [
            _value(name, function, self._simulator.for_each_patient(benefit), self._true.copy())
            for name, function in self._functions.items()
        ]


def _value(name: str, function: Function, predicted: Floats, true: Floats) -> float:
    """A function's number. NaN stands for an undefined one, and becomes null in the results."""
    remedy = "It must return a number, or None where it has no value."
    try:
        value = function(predicted, true)
    except Exception as error:
        raise InputError(
            f"The metric {name!r} raised {type(error).__name__}: {str(error).rstrip('.')}. {remedy}"
        ) from error
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if value is not None and not isinstance(value, numbers.Real):
        raise InputError(f"The metric {name!r} returned a {type(value).__name__}. {remedy}")
    return float(value) if value is not None and math.isfinite(value) else math.nan
