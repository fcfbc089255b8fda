"""The covariates of a grid: counted, described one by one, or resampled from real patients."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from htekit._arguments import choice, real_number, whole_number
from htekit._arrays import Floats, Values
from htekit.errors import InputError, unknown_name
from htekit.glm import cox, logistic
from htekit.outcome import Outcome, TimeToEvent, outcome_of
from htekit.scenarios._checks import (
    LARGEST,
    MAX_COVARIATES,
    checked_covariates,
    number,
    probability,
)
from htekit.scenarios._frame import Row, covariate
from htekit.scenarios._resampled import RISKS, checksum, is_trial, named_columns, sorted_rows

if TYPE_CHECKING:
    from htekit.data import Trial

_KEYS = {
    "normal": ("name", "kind", "count", "mean", "sd", "coef", "interaction"),
    "binary": ("name", "kind", "count", "prevalence", "mean", "coef", "interaction"),
    "resampled": ("name", "coef", "interaction"),
}


@dataclass(frozen=True)
class CovariateSet:
    """Covariates whose `coef` is still to be multiplied by a slope."""

    covariates: list[Row]
    slope: float | None = None
    """The slope to use if neither `auc` nor `slope` is given; None if coefs are only relative."""
    defaults: Row = field(default_factory=dict)
    """The defaults that a real trial supplies for the grid's other options."""
    rows: Floats | None = None
    """The sorted rows of the patients to resample."""
    rows_checksum: str | None = None
    link: str | None = None
    """The link under which the coefs were fitted to a real trial, if they were."""
    own_risks: bool = False
    """Whether the rows end with their true risks, so that there are no coefs."""


def counted(normal: int, binary: int, prevalence: float) -> CovariateSet:
    """Standard normal covariates and then binary ones, of equal weight."""
    whole_number("normal + binary", normal + binary, low=1, high=MAX_COVARIATES)
    return described(
        [{"kind": "normal"}] * normal + [{"kind": "binary", "prevalence": prevalence}] * binary
    )


def described(descriptions: object) -> CovariateSet:
    """The covariates in a list such as `[{"kind": "binary", "prevalence": 0.3, "count": 4}]`."""
    items = _tables(descriptions)
    covariates: list[Row] = []
    for item in items:
        implied = "binary" if "prevalence" in item else "normal"
        kind = choice("kind of covariate", item.get("kind", implied), ("normal", "binary"))
        _check_keys(item, kind)
        count = whole_number("count", item.get("count", 1), low=1, high=MAX_COVARIATES)
        total = len(covariates) + count
        whole_number("the number of covariates", total, low=1, high=MAX_COVARIATES)
        name = item.get("name")
        if name is None:
            names = [f"x{j + 1}" for j in range(len(covariates), total)]
        else:
            names = [name] if count == 1 else [f"{name}{j + 1}" for j in range(count)]
        covariates += [_drawn_covariate(name, kind, item) for name in names]
    checked_covariates(covariates)
    return CovariateSet(covariates, slope=1.0 if _has_coefs(items, len(items)) else None)


def _drawn_covariate(name: str, kind: str, item: Mapping[str, Any]) -> Row:
    if kind == "binary":
        if ("prevalence" in item) == ("mean" in item):
            raise InputError(f"The binary covariate {name!r} needs one prevalence; give it one.")
        mean = probability(f"the prevalence of {name!r}", item.get("prevalence", item.get("mean")))
    else:
        mean = number(f"the mean of {name!r}", item.get("mean", 0))
    sd = real_number(f"the sd of {name!r}", item.get("sd", 1), low=0, high=LARGEST, ends=False)
    coef, interaction = _coefficients(name, item, 1 / sd)
    return covariate(name, kind, mean, coef, sd=sd, interaction=interaction)


def from_patients(resampled: Trial | Values, descriptions: object) -> CovariateSet:
    """The columns of real patients. `descriptions` may give them coefficients by name."""
    names, x = named_columns(resampled)
    if names[-1] in RISKS:
        return _with_own_risks(names[: -len(RISKS)], sorted_rows(x), descriptions)
    whole_number("the number of resampled columns", len(names), low=1, high=MAX_COVARIATES)
    by_name: dict[str, Mapping[str, Any]] = {}
    for item in [] if descriptions is None else _tables(descriptions):
        _check_keys(item, "resampled")
        name = choice("resampled column", item.get("name", ""), names)
        if by_name.setdefault(name, item) is not item:
            raise InputError(f"covariates has {name!r} twice; describe it once.")
    rows = sorted_rows(x)
    weights, slope, defaults = (
        _risk_model(resampled, x) if is_trial(resampled) else _equal_weights(rows)
    )
    link = ("cloglog" if "hazard_ratio" in defaults else "logit") if defaults else None
    if _has_coefs(list(by_name.values()), len(names)):
        slope, link = 1.0, None
    covariates = []
    for name, weight in zip(names, weights.tolist(), strict=True):
        coef, interaction = _coefficients(name, by_name.get(name, {}), weight)
        covariates.append(
            {"name": name, "kind": "resampled", "coef": coef, "interaction": interaction}
        )
    checked_covariates(covariates)
    return CovariateSet(covariates, slope, defaults, rows, checksum(rows), link)


def _with_own_risks(names: list[str], rows: Floats, descriptions: object) -> CovariateSet:
    if descriptions is not None:
        raise InputError(
            "resampled has its own risks, which covariates cannot change; leave it out."
        )
    covariates: list[Row] = [{"name": name, "kind": "resampled"} for name in names]
    checked_covariates([covariate | {"coef": 0, "interaction": 0} for covariate in covariates])
    return CovariateSet(covariates, rows=rows, rows_checksum=checksum(rows), own_risks=True)


def _equal_weights(rows: Floats) -> tuple[Floats, None, Row]:
    """Coefficients that give every varying column the same effect per standard deviation."""
    return 1 / np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), np.inf), None, {}


def _risk_model(trial: Trial, x: Floats) -> tuple[Floats, float, Row]:
    """The trial's fitted coefficients, the factor that shrinks them, and the grid's defaults."""
    outcome = outcome_of(trial)
    coef, deviance = _regression(outcome, trial.z, x)
    chi_square = _regression(outcome, trial.z, x[:, :0])[1] - deviance
    weights = np.nan_to_num(coef[1:])
    # This is the heuristic shrinkage factor of van Houwelingen and le Cessie (1990).
    shrinkage = 1 - np.count_nonzero(weights) / chi_square if chi_square > 0 else 0.0
    defaults = {
        "n": trial.n,
        "allocation": round(float(trial.z.mean()), 4),
        "event_rate": round(outcome[trial.z == 0].observed_risk(), 5),
        outcome.link.ratio_column: round(math.exp(coef[0]), 4),
    }
    if isinstance(outcome, TimeToEvent):
        defaults |= _timing(outcome)
    return weights, round(max(float(shrinkage), 0.0), 4), defaults


def _regression(outcome: Outcome, z: Floats, x: Floats) -> tuple[Floats, float]:
    """The coefficients of treatment and then of `x`, and the deviance."""
    columns = np.column_stack([z, x])
    if isinstance(outcome, TimeToEvent):
        fit = cox(
            columns, outcome.time, outcome.events, competing=outcome.competing, censoring_groups=z
        )
        return fit.coef, -2 * fit.loglik
    binary = logistic(columns, outcome.events)
    return binary.coef[1:], binary.deviance


def _timing(outcome: TimeToEvent) -> Row:
    """The censoring of both arms together, and the competing events of the control arm."""
    (pooled,) = replace(outcome, z=np.zeros(len(outcome))).describe().values()
    control, share = outcome[outcome.z == 0], 0.0
    if (competing := control.of_competing()) is not None and competing.events.any():
        share = competing.observed_risk() / (1 - control.observed_risk())
    return {"censoring": round(1 - pooled["followed"], 4), "competing": round(share, 4)}


def _coefficients(name: str, item: Mapping[str, Any], weight: float) -> tuple[float, float]:
    return (
        number(f"the coef of {name!r}", item.get("coef", weight)),
        number(f"the interaction of {name!r}", item.get("interaction", 0)),
    )


def _has_coefs(items: Sequence[Mapping[str, Any]], wanted: int) -> bool:
    given = sum("coef" in item for item in items)
    if 0 < given < wanted:
        raise InputError(f"{given} of {wanted} covariates have a coef; give one to all or to none.")
    return given > 0


def _tables(descriptions: object) -> list[Mapping[str, Any]]:
    if not isinstance(descriptions, list | tuple) or not all(
        isinstance(item, Mapping) for item in descriptions
    ):
        raise InputError(
            f"covariates is {descriptions!r:.60}; give a list of tables with a name, kind, mean "
            "and so on. For a number of covariates use normal and binary, and for real patients "
            "resampled."
        )
    return list(descriptions)


def _check_keys(item: Mapping[str, Any], kind: str) -> None:
    for key in item:
        if key not in _KEYS[kind]:
            raise unknown_name(f"key of a {kind} covariate", key, _KEYS[kind])
