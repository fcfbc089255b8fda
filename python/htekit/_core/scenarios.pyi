from typing import TypedDict, final

from htekit._arrays import Floats
from htekit._records import Scenario

class _Cohort(TypedDict):
    x: Floats
    risk_control: Floats
    risk_treated: Floats

def expected(scenario: Scenario, resampled: Floats | None, seed: int) -> _Cohort:
    """The patients of the expected population, with their true risks."""

@final
class Targets:
    """The solver for a true model whose link is "logit" or "cloglog"."""

    def __new__(cls, link: str) -> Targets: ...
    def linear_predictor(self, risk: float) -> float: ...
    def event_rate(self, linear: Floats) -> float: ...
    def auc(self, linear: Floats) -> float: ...
    def shift_for_rate(self, linear: Floats, rate: float) -> float:
        """What to add to every linear predictor for a mean risk of `rate`."""

    def scale_for_auc(self, linear: Floats, rate: float, auc: float) -> float:
        """The factor that gives a linear predictor this c-statistic at this event rate."""
