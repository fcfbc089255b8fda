from typing import Literal, TypedDict

from htekit._arrays import Floats

class _Fit(TypedDict):
    coef: Floats
    covariance: Floats
    dropped: list[int]
    deviance: float
    aic: float
    status: Literal["ok", "firth"]

def fit(
    x: Floats,
    y: Floats,
    weights: Floats | None,
    offset: Floats | None,
    intercept: bool,
    threads: int,
) -> _Fit: ...
def predict(x: Floats, intercept: float, slopes: list[float], offset: Floats | None) -> Floats: ...
