"""The options of a grid: their checks, their defaults and their combinations."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice, product
from typing import Any, TypeAlias

from htekit._arguments import choice, real_number, whole_number
from htekit.errors import InputError
from htekit.scenarios._checks import (
    DESIGN_CHECKS,
    MAX_COVARIATES,
    TIMING_CHECKS,
    number,
    prefixed_errors,
    probability,
)
from htekit.scenarios._covariates import CovariateSet
from htekit.scenarios._frame import FORMULA, TIMING, Row
from htekit.scenarios._solver import RATIOS, SHAPES

Factors: TypeAlias = dict[str, list[Any]]

MAX_SCENARIOS = 100_000

CHECKS: dict[str, Callable[[str, object], Any]] = {
    **DESIGN_CHECKS,
    **TIMING_CHECKS,
    "event_rate": partial(real_number, low=0.001, high=0.999),
    "auc": partial(real_number, low=0.501, high=0.99),
    **dict.fromkeys(RATIOS.values(), partial(real_number, low=0.01, high=100)),
    "shape": partial(choice, choices=SHAPES),
    **dict.fromkeys(("intercept", "slope", "g0", "g1", "g2", "center"), number),
    **dict.fromkeys(("normal", "binary"), partial(whole_number, low=0, high=MAX_COVARIATES)),
    "prevalence": probability,
    "correlation": partial(real_number, low=-1, high=1, ends=False),
}

# Pairs of options that determine the same parameters, so that only one of each may be given.
_EXCLUSIVE = (
    *product(["event_rate", "auc"], ["intercept"]),
    ("auc", "slope"),
    ("odds_ratio", "hazard_ratio"),
    *product(["odds_ratio", "hazard_ratio", "shape"], ["g0"]),
    *product(["shape"], ["g1", "g2", "center"]),
    *product(["normal", "binary", "prevalence"], ["covariates", "resampled"]),
    ("correlation", "resampled"),
)

# The options that shape the true risks.
_OF_THE_FORMULA = ("event_rate", "auc", "slope", "shape", *RATIOS.values(), *FORMULA)

# The base case of Rekkas et al.
_DEFAULTS = {
    "n": 4250,
    "allocation": 0.5,
    "harm": 0.0,
    "population_size": 500_000,
    "event_rate": 0.2,
    "auc": 0.75,
    "shape": "constant",
}
_DEFAULTS_BY_LINK = {
    "logit": {"odds_ratio": 0.8},
    "cloglog": {"hazard_ratio": 0.8, "censoring": 0.3, "time_shape": 1.0, "competing": 0.0},
}


def is_list(value: object) -> bool:
    """Whether the value is a list, a range, an array or the like."""
    scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not scalar


def listed(name: str, value: Any) -> list[Any]:
    """Check an option's one value or several, and return them as a list."""
    given = list(islice(value, MAX_SCENARIOS + 1)) if is_list(value) else [value]
    values = [CHECKS[name](name, item) for item in given]
    if not values or len(set(values)) < len(values):
        raise InputError(f"{name} is {given!r:.80}; list at least one value, and none twice.")
    return values


def refuse_exclusive(given: Mapping[str, object]) -> None:
    for first, second in _EXCLUSIVE:
        if first in given and second in given:
            raise InputError(f"{first} and {second} cannot both be given; leave one out.")
    for name in TIMING:
        if name in given and "odds_ratio" in given:
            raise InputError(
                f"{name} belongs to a time to event; give hazard_ratio in place of odds_ratio."
            )


def refuse_too_many(lengths: Mapping[str, int]) -> None:
    if (count := math.prod(lengths.values())) > MAX_SCENARIOS:
        factors = " x ".join(f"{size:,} of {name}" for name, size in lengths.items() if size > 1)
        raise InputError(
            f"The lists multiply out to {count:,} scenarios ({factors}), and the limit is "
            f"{MAX_SCENARIOS:,}; shorten them."
        )


def true_link(given: Factors, covariates: CovariateSet) -> str:
    """The link of the truth: "cloglog" for a time to event, and "logit" for a binary outcome."""
    for link, options in _DEFAULTS_BY_LINK.items():
        if options.keys() & given:
            return link
    return "cloglog" if "hazard_ratio" in covariates.defaults else "logit"


def with_defaults(given: Factors, covariates: CovariateSet) -> Factors:
    """Add to `given` the default of each option that is neither given nor excluded by one."""
    link = true_link(given, covariates)
    defaults = _DEFAULTS | _DEFAULTS_BY_LINK[link]
    if covariates.own_risks:
        _refuse_formula(given)
        defaults = {name: defaults[name] for name in defaults if name not in _OF_THE_FORMULA}
    else:
        defaults = _formula_defaults(given, covariates, defaults, RATIOS[link])
    # Only a real trial can supply a default that is out of range.
    with prefixed_errors("The trial's own value cannot be simulated"):
        return {
            name: listed(name, value) for name, value in defaults.items() if name not in given
        } | given


def _refuse_formula(given: Factors) -> None:
    for name in _OF_THE_FORMULA:
        if name in given:
            hint = " For a time to event, give censoring." * (name == "hazard_ratio")
            raise InputError(
                f"resampled has its own risks, which {name} cannot change; leave it out.{hint}"
            )


def _formula_defaults(given: Factors, covariates: CovariateSet, usual: Row, ratio: str) -> Row:
    """The `usual` defaults, with a real trial's in their place, less those `given` excludes."""
    if covariates.defaults and not {ratio, "g0"} & {*covariates.defaults, *given}:
        raise InputError(f"The trial's outcome is of another kind, and has no {ratio}; give one.")
    defaults = {name: covariates.defaults.get(name, value) for name, value in usual.items()}
    for name, alternative in _EXCLUSIVE:
        if alternative in given:
            defaults.pop(name, None)
    if "auc" not in given and "slope" not in given:
        if covariates.slope == 0:
            raise InputError(
                "The trial's covariates predict its outcome no better than chance would; give "
                "the auc to assume."
            )
        if covariates.slope is not None:
            defaults.pop("auc", None)
            defaults["slope"] = covariates.slope
        elif "intercept" in given:
            raise InputError("intercept is given alone; give a slope, or each covariate's coef.")
    return defaults


def combinations(factors: Factors, *names: str) -> Iterator[Row]:
    """Every combination of the named factors that are present. The last changes fastest."""
    present = [name for name in names if name in factors]
    for values in product(*(factors[name] for name in present)):
        yield dict(zip(present, values, strict=True))
