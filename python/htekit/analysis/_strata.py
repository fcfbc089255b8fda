"""Patients in strata of baseline risk."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from htekit import _core
from htekit._arrays import Floats
from htekit.models import Model
from htekit.outcome import Outcome


class Shrinkage(NamedTuple):
    """Turns the risk model's linear predictor into the shrunk one, or by default leaves it."""

    factor: float | None = None
    intercept: float = 0.0

    @classmethod
    def of(cls, model: Model) -> Shrinkage:
        if model.shrinkage is None:
            return cls()
        shrunk = cast(Any, model.predictor)["risk"]["intercept"]
        return cls(model.shrinkage, shrunk - model.shrinkage * model.coefficients["estimate"][0])

    def __call__(self, u: Floats) -> Floats:
        return u if self.factor is None else self.intercept + self.factor * u


@dataclass(frozen=True)
class Strata:
    """Patients in strata of baseline risk, each of which has patients in both arms."""

    risk: Floats
    """Each patient's baseline risk."""
    cuts: Floats
    """The highest risk in each stratum but the last."""
    index: NDArray[np.intp]
    """Each patient's stratum, counted from 0."""

    @classmethod
    def cut(cls, u: Floats, outcome: Outcome, z: Floats, count: int, shrunk: Shrinkage) -> Strata:
        """Cut the linear predictor `u` into up to `count` strata of about equal size."""
        cuts = np.array(_core.analysis.strata_cuts(u, z, outcome.native(), count))
        risk = outcome.link.risk
        return cls(risk(shrunk(u)), risk(shrunk(cuts)), np.searchsorted(cuts, u))

    @property
    def count(self) -> int:
        return len(self.cuts) + 1

    def members(self) -> Iterator[NDArray[np.bool_]]:
        """A mask of each stratum's patients, from the lowest risk up."""
        return (self.index == stratum for stratum in range(self.count))

    def groups(self) -> list[tuple[int | None, NDArray[np.bool_]]]:
        """A mask of all patients, numbered None, and then each stratum's if there are several."""
        numbered = enumerate(self.members(), 1) if self.count > 1 else ()
        return [(None, np.ones(len(self.index), bool)), *numbered]

    def describe(self) -> pl.DataFrame:
        """Each stratum's range and mean of risk. The ends are 0 and 1, and no one's own risk."""
        return pl.DataFrame(
            {
                "stratum": range(1, self.count + 1),
                "risk_from": np.append(0.0, self.cuts),
                "risk_to": np.append(self.cuts, 1.0),
                "mean_risk": [self.risk[members].mean() for members in self.members()],
            }
        )
