from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from htekit._arrays import Floats

class _Curve(TypedDict):
    coef: Floats  # a column for each penalty
    lambdas: Floats
    deviance: Floats
    se: Floats
    choice: list[int]
    folds: NDArray[np.uint32]

def cross_validate(
    x: Floats,
    y: Floats,
    *,
    alpha: float,
    folds: int | NDArray[np.uint32],
    lambdas: list[float] | None,
    factors: list[float],
    weights: Floats | None,
    arms: Floats | None,
    seed: int,
    threads: int,
) -> _Curve: ...
