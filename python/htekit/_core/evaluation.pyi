from typing import final

from htekit._arrays import Floats
from htekit._core.models import Outcome
from htekit._records import Evaluation, Quarter, Settings

FEWEST_EVENTS: int
SMALLEST_FOLD: int

@final
class Predictions:
    def __new__(
        cls,
        benefit: Floats,
        outcome: Outcome,
        z: Floats,
        risks: tuple[Floats, Floats] | None,
        fold: Floats | None,
    ) -> Predictions: ...
    def estimate(self, metric: str) -> tuple[float, float] | None: ...
    def quarters(self, critical: float | None) -> list[Quarter]: ...
    def evaluate(self, settings: Settings, threads: int) -> Evaluation: ...
