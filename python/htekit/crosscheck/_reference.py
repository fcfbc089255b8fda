"""What a method should have found."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from htekit._arrays import Floats
from htekit.crosscheck._check import Difference
from htekit.crosscheck._regression import Regression


class UnfittableError(Exception):
    """No method of this kind can be fitted to these patients."""


class Sample(NamedTuple):
    x: Floats
    y: Floats
    z: Floats
    terms: Mapping[str, range]
    """Each covariate's columns."""
    score: Floats | None = None

    def require_fittable(self) -> None:
        if self.z.min() == self.z.max() or self.y.min() == self.y.max():
            raise UnfittableError


class Predictions(NamedTuple):
    control: Floats
    treated: Floats
    benefit: Floats
    u: Floats | None = None
    """The risk model's linear predictor, where there is one."""


@dataclass(frozen=True, kw_only=True)
class Reference:
    predict: Callable[[Floats, Floats | None], Predictions]
    """From covariates, and a published score if there is one."""
    table: Floats | None = None
    """Estimates and standard errors, in the order of a model's `coefficients`."""
    fits: Sequence[Regression] = ()
    aic: float | None = None
    selected: str | None = None
    interaction_p: float | None = None
    kept: list[str] | None = None
    conditions: list[Difference] = field(default_factory=list)
    """How far coefficients that were taken as given are from an optimum."""

    @property
    def status(self) -> str:
        return "firth" if any(fit.firth for fit in self.fits) else "ok"

    @property
    def flat(self) -> bool:
        return any(fit.flat for fit in self.fits)

    @property
    def tolerance(self) -> float:
        """Firth's equations converge slowly, and a flat likelihood has no sharp maximum."""
        return 1e-6 if self.flat or self.status == "firth" else 1e-8
