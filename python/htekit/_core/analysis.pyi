from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from htekit._arrays import Floats
from htekit._core.models import Trial

_Limits: TypeAlias = tuple[float, float, float]
_Tally: TypeAlias = dict[str, Any]

@final
class Resampler:
    def __new__(cls, trial: Trial, seed: int, threads: int) -> Resampler: ...
    def rows(self) -> NDArray[np.uintp]:
        """The trial's rows in canonical order, which the linear predictors below have."""

    def in_sample(self, risk_model: str | None) -> Floats: ...
    def out_of_fold(self, risk_model: str | None, folds: int, repeats: int) -> Floats: ...
    def bootstrap(
        self,
        specs: Sequence[Mapping[str, Any]],
        count: int,
        u: Sequence[float],
        level: float,
        kept: int,
    ) -> list[tuple[_Tally, list[tuple[float, float]], list[dict[str, Any]]]]:
        """Each method's tally, its band at `u`, and its first `kept` predictors."""

    def cross_validate(
        self, specs: Sequence[Mapping[str, Any]], protocol: Mapping[str, Any]
    ) -> list[dict[str, Any]]:
        """Each method's `tally`, `metrics` and `decisions`."""

def compare_arms(
    control: tuple[int, int], treated: tuple[int, int], critical: float
) -> list[_Limits]:
    """From events and patients: the risk difference, risk ratio and odds ratio, with limits."""

def interval_difference(first: tuple[float, ...], second: tuple[float, ...]) -> _Limits: ...
def chi_square_p(statistic: float, degrees: float) -> float | None: ...
def c_statistic(risk: Floats, y: Floats) -> tuple[float, float] | None:
    """With its standard error."""

def strata_cuts(u: Floats, y: Floats, z: Floats, count: int) -> Floats: ...
