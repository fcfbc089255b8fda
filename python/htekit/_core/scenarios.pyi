from collections.abc import Mapping

from htekit._arrays import Floats

def expected(
    parameters: Mapping[str, object], resampled: Floats | None
) -> tuple[Floats, Floats, Floats]:
    """The expected population at seed 0: covariates, risk under control, risk under treatment."""

def event_rate(logits: Floats) -> float: ...
def shift_for_rate(logits: Floats, rate: float) -> float: ...
def scale_for_auc(score: Floats, rate: float, auc: float) -> float: ...
