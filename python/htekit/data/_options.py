"""The options of `load_trial`, checked and made plain before any file is opened."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

import numpy as np

from htekit._arguments import whole_number
from htekit.data._spelling import fold
from htekit.data._terms import MAX_KNOTS
from htekit.errors import InputError, unknown_name

Value: TypeAlias = str | int | float | bool
OneOrMore: TypeAlias = Value | Iterable[Value]
Names: TypeAlias = str | Iterable[str]


@dataclass(frozen=True)
class Options:
    """`load_trial` describes each."""

    outcome: str
    treatment: str
    covariates: list[str]
    control: list[Value]
    treated: list[Value]
    event: list[Value]
    no_event: list[Value]
    missing: list[Value]
    favourable: bool
    where: str | None
    categorical: list[str]
    splines: dict[str, int]
    risk: str | None
    adverse_events: list[str]
    values: list[str]
    sheet: str | None
    decimal: str | None
    encoding: str | None

    @property
    def formulas(self) -> list[str]:
        """Every name and expression."""
        single = filter(None, [self.outcome, self.treatment, self.where, self.risk])
        return [*single, *self.covariates, *self.adverse_events, *self.values]

    def to_dict(self) -> dict[str, Any]:
        """Keyword arguments that give the same trial again."""
        options = asdict(self)
        for name in ("control", "treated", "event", "no_event"):
            options[name] = options[name][0] if len(options[name]) == 1 else options[name] or None
        return options


def flag(option: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{option} is {value!r}; give True or False.")
    return bool(value)


def text(option: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        shown = repr(value) if isinstance(value, Value | None) else f"a {type(value).__name__}"
        raise InputError(f"{option} is {shown}; give a column's name or an expression, as text.")
    return str(value)


def texts(option: str, given: Names | None) -> list[str]:
    names = [text(f"One of {option}", name) for name in _listed(given)]
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{name!r} is listed twice in {option}. List it once.")
        seen.add(name)
    return names


def values(option: str, given: OneOrMore | None) -> list[Value]:
    plain = [each.item() if isinstance(each, np.generic) else each for each in _listed(given)]
    for value in plain:
        if not isinstance(value, str | numbers.Real) or value != value:
            raise InputError(f"{option} has {value!r}; give text or a number, or a list of them.")
    return plain


def knots(splines: Mapping[str, int] | None, covariates: list[str]) -> dict[str, int]:
    if not isinstance(splines, Mapping | None):
        raise InputError(f"splines is {splines!r}; give each one's knots, as in {{'age': 4}}.")
    return {
        _covariate("splines", name, covariates): whole_number(
            f"The number of knots of {name!r}", count, low=3, high=MAX_KNOTS
        )
        for name, count in (splines or {}).items()
    }


def among(option: str, given: Names | None, covariates: list[str]) -> list[str]:
    return [_covariate(option, name, covariates) for name in texts(option, given)]


def _covariate(option: str, name: str, covariates: list[str]) -> str:
    """The covariate that `option` names."""
    alike = [each for each in covariates if fold(each) == fold(name)]
    if not alike:
        known = f" {unknown_name('covariate', name, covariates)}" if covariates else ""
        raise InputError(f"{option} names {name!r}, so list it under covariates too.{known}")
    return name if name in alike else alike[0]


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given if isinstance(given, Iterable) and not isinstance(given, str) else [given])
