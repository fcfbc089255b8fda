from collections.abc import Mapping, Sequence
from typing import Any, final

from htekit._arrays import Floats

@final
class Trial:
    def __new__(
        cls,
        x: Floats,
        y: Floats,
        z: Floats,
        terms: Sequence[tuple[str, int, int]],
        score: Floats | None,
    ) -> Trial: ...

def fit(
    trial: Trial, spec: Mapping[str, Any], seed: int, threads: int
) -> tuple[dict[str, Any], float | None]:
    """The model as plain data, and its p-value for heterogeneity."""

def check_predictors(
    predictors: Sequence[Mapping[str, Any]], columns: int, has_score: bool
) -> None: ...
def predict(predictor: Mapping[str, Any], x: Floats, score: Floats | None) -> list[Floats]:
    """Baseline risk, risk under control, risk under treatment, and benefit."""

def on_curve(curve: Mapping[str, Any], u: Sequence[float]) -> list[Floats]:
    """As `predict`, at these logits of baseline risk."""

def interval(
    resamples: Sequence[Mapping[str, Any]],
    x: Floats,
    score: Floats | None,
    level: float,
    threads: int,
) -> list[Floats]:
    """The lower and the upper limits of benefit."""

def spline_knots(values: Floats, count: int) -> list[float]: ...
def spline_basis(values: Floats, knots: Sequence[float]) -> Floats: ...
